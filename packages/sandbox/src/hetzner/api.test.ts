import { expect, test } from '@jest/globals';
import { NETWORK, SERVER, clientOf } from './testing/client.js';
import { useCloud } from './testing/cloud.js';

const cloud = useCloud();
const names = async (query) => (await cloud.send('GET', `/servers?${query}`)).servers.map(({ name }) => name);

test('a wrong token may do nothing, and a read-only one may only read', async () => {
  const reader = clientOf(cloud, cloud.hcloud.readOnlyToken);

  expect(await clientOf(cloud, 'wrong').refusal('GET', '/servers')).toBe('401 unauthorized');
  expect(await reader.refusal('GET', '/servers')).toBe('200');
  expect(await reader.refusal('POST', '/networks', NETWORK)).toBe('403 forbidden');
});

test.each([
  ['GET', '/machines', undefined, '404 not_found'],
  ['DELETE', '/servers', undefined, '405 method_not_allowed'],
  ['GET', '/actions?id[]=1', undefined, '410 deprecated_api_endpoint'],
  ['GET', '/servers?page=0', undefined, '422 invalid_input'],
  ['GET', '/servers?label_selector=a%3Db%3Dc', undefined, '422 invalid_input'],
  ['GET', '/servers?label_selector=a%3D', undefined, '422 invalid_input'],
  ['POST', '/networks', 'text', '400 json_error'],
  ['POST', '/networks', { ...NETWORK, colour: 'red' }, '422 invalid_input'],
  ['POST', '/networks', { ...NETWORK, labels: { a: 'f'.repeat(64) } }, '422 invalid_input'],
  ['POST', '/networks', { ...NETWORK, labels: { a: '10.0.0.0/8' } }, '422 invalid_input'],
  ['POST', '/networks', { ...NETWORK, labels: { 'hetzner.cloud/a': 'b' } }, '422 invalid_input'],
  ['POST', '/networks', { ...NETWORK, labels: { 'example.com/a': '', b: 'f'.repeat(63) } }, '201'],
])('%s %s with %j gives %s', async (method, path, body, expected) => {
  expect(await cloud.refusal(method, path, body)).toBe(expected);
});

test.each([
  ['role=a', ['a']],
  ['role==b', ['b']],
  ['role!=a', ['b']],
  ['role notin (a)', ['b', 'bare']],
  ['role', ['a', 'b']],
  ['!role', ['bare']],
  ['role in (a, b),role notin (a,c)', ['b']],
])('the selector %s finds %j', async (label_selector, expected) => {
  for (const name of ['a', 'b']) cloud.hcloud.addServer({ name, labels: { role: name } });
  cloud.hcloud.addServer({ name: 'bare' });

  expect(await names(new URLSearchParams({ label_selector }))).toEqual(expected);
});

test('a thousand servers come in pages of at most 50', async () => {
  for (let i = 0; i < 1000; i++) cloud.hcloud.addServer({ name: `s${i}` });
  const pages = [];
  for (let page = 1; page;) {
    const { servers, meta } = await cloud.send('GET', `/servers?per_page=100&page=${page}`);
    pages.push(servers);
    page = meta.pagination.next_page;
  }

  expect(pages).toHaveLength(20);
  expect(new Set(pages.flat().map((server) => server.public_net.ipv4.ip)).size).toBe(1000);
  expect(await names('')).toHaveLength(25);
  expect((await names('sort=name:desc'))[0]).toBe('s999');
});

test('the allowance runs out, and comes back at one request a second', async () => {
  cloud.freeze();
  cloud.hcloud.rateLimit.remaining = 1.5;

  expect((await cloud.send('GET', '/locations')).headers.get('ratelimit-remaining')).toBe('0');
  expect(await cloud.refusal('GET', '/locations')).toBe('429 rate_limit_exceeded');
  const later = cloud.clock.now() + 10;
  cloud.clock.now = () => later;
  expect((await cloud.send('GET', '/locations')).headers.get('ratelimit-remaining')).toBe('9');
});

test('paths with /actions have an allowance of their own', async () => {
  cloud.freeze();
  cloud.hcloud.rateLimit.remaining = 0;
  const allowance = async (path) => {
    const { status, headers } = await cloud.send('GET', path);
    return [status, headers.get('ratelimit-limit'), headers.get('ratelimit-remaining')].join(' ');
  };

  expect(await allowance('/servers')).toBe('429 3600 0');
  expect(await allowance('/actions?id=1')).toMatch(/^200 7200 719[89]$/);
  expect(await allowance('/servers/actions')).toMatch(/^200 7200 719[78]$/);
});

test("floating IPs have as many kinds of price as primary IPs, which Hetzner's Go library takes for granted", async () => {
  const { floating_ips, primary_ips } = (await cloud.send('GET', '/pricing')).pricing;
  expect(floating_ips.map(({ type }) => type)).toEqual(primary_ips.map(({ type }) => type));
});

test('a lagging list omits what a read by id already shows', async () => {
  cloud.hcloud.settings.listLagSeconds = 1e9;
  const { id } = await cloud.create('server', SERVER);

  expect(await names('name=one')).toEqual([]);
  expect(await cloud.refusal('GET', `/servers/${id}`)).toBe('200');
});

test.each(['throttle', 'server-error', 'html', 'reset', 'conflict', 'failed-action', 'lost-reply'])(
  'a create that meets "%s" fails, and is carried out only if the reply was lost',
  async (fault) => {
    cloud.traffic.intercept = ({ write }) => (write ? fault : undefined);

    await expect(cloud.create('server', SERVER)).rejects.toThrow();

    expect(cloud.traffic.calls[0]).toEqual({
      service: 'hcloud',
      operation: 'POST /servers',
      target: 'one',
      write: true,
    });
    expect(cloud.hcloud.inventory()).toHaveLength(fault === 'lost-reply' ? 3 : 0);
  },
);

test('a call that hangs gets no answer', async () => {
  cloud.traffic.intercept = () => 'hang';
  const call = fetch(`${cloud.env.HCLOUD_ENDPOINT}/servers`, { signal: AbortSignal.timeout(100) });

  await expect(call).rejects.toMatchObject({ name: 'TimeoutError' });
});

test("other programs' resources can be added without any traffic", async () => {
  const { hcloud } = cloud;
  hcloud.byHand('POST', '/networks', NETWORK);
  const id = hcloud.addServer({ name: 'other', network: 'net', ip: '10.1.11.200' });
  hcloud.addControllerBalancer({ network: 'net' });
  const volume = hcloud.addCsiVolume({ server: 'other' });
  hcloud.stopServer('other');

  expect(cloud.traffic.calls).toEqual([]);
  expect(hcloud.list('servers')).toMatchObject([{ status: 'off', volumes: [volume] }]);
  expect(hcloud.list('load_balancers')[0].targets).toMatchObject([{ server: { id, ip: '10.1.11.200' } }]);
  expect(await cloud.refusal('DELETE', `/volumes/${volume}`)).toBe('422 service_error');
  hcloud.deleteServer('other');
  expect(await cloud.refusal('DELETE', `/volumes/${volume}`)).toBe('204');
});

test('record sets resolve, and bad ones are refused', async () => {
  cloud.hcloud.addZone('example.com');
  cloud.hcloud.addZone('example.org', 'secondary');
  const set = { name: 'kube', type: 'A', records: [{ value: '203.0.113.9' }] };
  const add = (body, zone = 'example.com') => cloud.refusal('POST', `/zones/${zone}/rrsets`, { ...set, ...body });
  await cloud.done('POST', '/zones/example.com/rrsets', set);

  expect(cloud.world.edge.resolve('Kube.example.com')).toEqual(['203.0.113.9']);
  expect(cloud.world.edge.resolve('other.example.com')).toEqual([]);
  expect(await add({})).toBe('409 uniqueness_error');
  expect(await add({}, 'example.org')).toBe('422 incorrect_zone_mode');
  for (const fault of [{ name: 'Big' }, { name: 'a.example.com' }, { name: 'a', ttl: 30 }, { type: 'CNAME' }]) {
    expect(await add(fault)).toBe('422 invalid_input');
  }
});
