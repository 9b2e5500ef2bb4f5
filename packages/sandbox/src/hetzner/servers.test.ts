import { expect, test } from '@jest/globals';
import { NETWORK, PRIVATE, SERVER, SUBNET, until } from './testing/client.js';
import { useCloud } from './testing/cloud.js';

const cloud = useCloud();
const act = ({ id }, action, body?) => cloud.done('POST', `/servers/${id}/actions/${action}`, body);
const attempt = ({ id }, action, body?) => cloud.refusal('POST', `/servers/${id}/actions/${action}`, body);
const stopped = (name = 'one') => cloud.create('server', { ...SERVER, ...PRIVATE, name });

test('create, attach and power on boot a snapshot with its user data, behind the router that the route names', async () => {
  const routes = [{ destination: '0.0.0.0/0', gateway: '10.1.11.10' }];
  const network = await cloud.create('network', { ...NETWORK, routes });
  cloud.hcloud.addServer({ name: 'router', network: 'net', ip: '10.1.11.10' });
  const { images } = await cloud.send('GET', '/images?architecture=x86&label_selector=taloskit/talos-version=v1.13.9');
  const server = await cloud.create('server', { ...SERVER, ...PRIVATE, image: images[0].id, user_data: 'config' });
  await act(server, 'attach_to_network', { network: network.id, ip: '10.1.11.11' });
  await act(server, 'poweron');

  const { spec, earliestSeconds } = cloud.world.hosts.get('one');
  expect(spec).toMatchObject({ disk: { system: 'talos', version: 'v1.13.9' }, userData: Buffer.from('config') });
  expect(spec.publicAddress()).toBeUndefined();
  expect(spec.attachment()).toMatchObject({ address: '10.1.11.11', gateway: '10.0.0.1', defaultRouteByDhcp: false });
  expect(spec.attachment().natRouter).toBe(cloud.world.hosts.get('router'));
  expect(earliestSeconds).toBeGreaterThanOrEqual(69 + 2);
  expect(earliestSeconds).toBeLessThanOrEqual(131 + 8);
});

test.each([
  [{ name: 'under_score' }, '422 invalid_input'],
  [{ server_type: 'cx22' }, '422 invalid_input'],
  [{ server_type: 'cpx11' }, '422 invalid_input'],
  [{ server_type: 'cx23' }, '412 resource_unavailable'],
  [{ location: 'NBG1' }, '422 invalid_input'],
  [{ user_data: 'x'.repeat(32 * 1024 + 1) }, '422 invalid_input'],
  [{ image: 'debian-11' }, '422 invalid_input'],
])('refusal %#: a bad create leaves nothing', async (fault, expected) => {
  expect(await cloud.refusal('POST', '/servers', { ...SERVER, ...fault })).toBe(expected);
  expect(cloud.hcloud.inventory()).toEqual([]);
});

test('names, quotas, stock and architectures limit a create', async () => {
  const create = (body) => cloud.refusal('POST', '/servers', { ...SERVER, name: 'two', ...body });
  const arm = cloud.hcloud.list('images').find(({ architecture }) => architecture === 'arm');
  await stopped();

  expect(await create({ name: 'one' })).toBe('409 uniqueness_error');
  expect(await create({ image: arm.id })).toBe('422 invalid_input');
  cloud.hcloud.settings.stock['cpx22@nbg1'] = false;
  expect(await create({})).toBe('412 resource_unavailable');
  expect(await create({ location: 'fsn1' })).toBe('201');
  cloud.hcloud.settings.quotas.servers = 2;
  expect(await create({ name: 'three', location: 'fsn1' })).toBe('403 resource_limit_exceeded');
});

test('the catalogue can be wrong about stock both ways, and an accepted order can fail', async () => {
  const listedStock = { cx23: true, cpx22: false };
  Object.assign(cloud.hcloud.settings, { listedStock, whenSoldOut: 'fail' });
  const listing = async (name) => (await cloud.send('GET', `/server_types?name=${name}`)).server_types[0].locations[0];

  expect([await listing('cx23'), await listing('cpx22')]).toMatchObject([{ available: true }, { available: false }]);
  await expect(cloud.create('server', { ...SERVER, server_type: 'cx23' })).rejects.toThrow(
    'create_server: resource_unavailable',
  );
  expect(cloud.hcloud.inventory()).toEqual([]);
  await cloud.create('server', SERVER);
});

test('Debian misses an interface that is attached during its first boot, until it boots again', async () => {
  const network = await cloud.create('network', NETWORK);
  cloud.clock.now = () => 0;
  const server = await cloud.create('server', SERVER);
  await act(server, 'attach_to_network', { network: network.id });
  const { spec } = cloud.world.hosts.get('one');

  expect([cloud.hcloud.list('servers')[0].private_net.length, spec.attachment()]).toEqual([1, undefined]);
  await act(server, 'reboot');
  expect(spec.attachment()).toMatchObject({ address: '10.1.11.1' });
});

test('a server without any interface fails to start, in the action', async () => {
  await expect(act(await stopped(), 'poweron')).rejects.toThrow('start_server: invalid_input');
  expect(cloud.hcloud.list('servers')[0].status).toBe('off');
});

test('a busy server or network refuses a change, or queues it', async () => {
  const network = await cloud.create('network', NETWORK);
  const server = await stopped();
  const route = (n) => ({ destination: `192.168.${n}.0/24`, gateway: '10.1.11.10' });
  const addRoute = (n) => cloud.refusal('POST', `/networks/${network.id}/actions/add_route`, route(n));
  cloud.freeze();
  await attempt(server, 'attach_to_network', { network: network.id });
  await addRoute(1);

  expect([await attempt(server, 'poweron'), await addRoute(2)]).toEqual(['423 locked', '409 conflict']);
  expect((await cloud.send('GET', '/servers/actions?status=running')).actions).toEqual([]);
  expect((await cloud.send('GET', '/networks/actions?status=running')).actions).toHaveLength(2);
  cloud.hcloud.settings.whenBusy = 'queue';
  expect([await attempt(server, 'poweron'), await addRoute(2)]).toEqual(['201', '201']);
});

test('queued actions run in turn', async () => {
  cloud.hcloud.settings.whenBusy = 'queue';
  const network = await cloud.create('network', NETWORK);
  const { server } = await cloud.send('POST', '/servers', { ...SERVER, ...PRIVATE });
  await attempt(server, 'attach_to_network', { network: network.id });
  await act(server, 'poweron');

  expect(cloud.world.hosts.get('one').isOn).toBe(true);
});

test('only free addresses inside a subnet can be attached, and a deleted server holds its own for a while', async () => {
  const { id: network } = await cloud.create('network', NETWORK);
  const [first, second] = [await stopped('first'), await stopped('second')];
  const attach = (server, ip) => attempt(server, 'attach_to_network', { network, ip });
  await act(first, 'attach_to_network', { network, ip: '10.1.11.11' });

  expect(await attach(first, '10.1.11.12')).toBe('422 server_already_attached');
  expect(await attach(second, '10.1.12.11')).toBe('422 no_subnet_available');
  cloud.freeze();
  await cloud.send('DELETE', `/servers/${first.id}`);
  for (const host of [0, 11, 255]) expect(await attach(second, `10.1.11.${host}`)).toBe('422 ip_not_available');
});

test('a network picks from its highest subnet, holds 100 servers, and can be deleted under them', async () => {
  const { id } = await cloud.create('network', {
    ...NETWORK,
    subnets: [{ ...SUBNET, ip_range: '10.32.0.0/11' }, SUBNET],
  });
  for (let i = 0; i < 100; i++) cloud.hcloud.addServer({ name: `s${i}`, network: 'net' });
  const { spec } = cloud.world.hosts.get('s0');

  expect(spec.attachment().address).toBe('10.32.0.1');
  expect(await attempt(await stopped(), 'attach_to_network', { network: id })).toBe('403 resource_limit_exceeded');
  expect(await cloud.refusal('DELETE', `/networks/${id}`)).toBe('204');
  expect(spec.attachment()).toBeUndefined();
});

test.each([
  { ip_range: '11.0.0.0/8' },
  { ip_range: '10.2.0.0/16' },
  { subnets: [SUBNET, { ...SUBNET, ip_range: '10.0.0.0/12' }] },
  { subnets: [SUBNET, { ...SUBNET, ip_range: '10.2.0.0/24', network_zone: 'us-east' }] },
  { subnets: [{ ...SUBNET, ip_range: '10.1.11.5/24' }] },
  { routes: [{ destination: '0.0.0.0/0', gateway: '10.0.0.1' }] },
  { routes: [{ destination: '10.1.0.0/16', gateway: '10.1.11.10' }] },
])('a network with %j is refused', async (fault) => {
  expect(await cloud.refusal('POST', '/networks', { ...NETWORK, ...fault })).toBe('422 invalid_input');
});

test('a change of type needs a stopped server and a fitting type, and starts the server', async () => {
  const server = await cloud.create('server', SERVER);
  const change = (server_type) => attempt(server, 'change_type', { server_type, upgrade_disk: false });

  expect(await change('cpx32')).toBe('422 server_not_stopped');
  await act(server, 'shutdown');
  await until(() => cloud.hcloud.list('servers')[0].status === 'off');
  for (const misfit of ['cax31', 'cpx12']) expect(await change(misfit)).toBe('422 invalid_server_type');
  await act(server, 'change_type', { server_type: 'cpx32', upgrade_disk: false });
  expect(cloud.hcloud.list('servers')).toMatchObject([{ status: 'running', primary_disk_size: 80 }]);
});

test('what a server uses cannot be deleted before it, and a protected server not at all', async () => {
  const address = await cloud.create('primary_ip', { name: 'ip', type: 'ipv4', location: 'nbg1' });
  const firewall = await cloud.create('firewall', { name: 'wall' });
  const uses = { public_net: { ipv4: address.id }, firewalls: [{ firewall: firewall.id }] };
  const server = await cloud.create('server', { ...SERVER, ...uses });
  await act(server, 'change_protection', { delete: true, rebuild: true });

  expect(await cloud.refusal('DELETE', `/primary_ips/${address.id}`)).toBe('422 must_be_unassigned');
  expect(await cloud.refusal('DELETE', `/firewalls/${firewall.id}`)).toBe('422 resource_in_use');
  expect(await cloud.refusal('DELETE', `/servers/${server.id}`)).toBe('423 protected');
  expect(await attempt(server, 'change_protection', { delete: false })).toBe('422 invalid_input');
  await act(server, 'change_protection', { delete: false, rebuild: false });
  await cloud.done('DELETE', `/servers/${server.id}`);
  expect(cloud.hcloud.inventory()).toEqual(['firewall/wall', 'primary_ip/ip']);
  expect(cloud.hcloud.list('primary_ips')).toMatchObject([{ assignee_type: 'unassigned', assignee_id: null }]);
});

test('a firewall admits only what its inbound rules name', async () => {
  const rules = [{ direction: 'in', protocol: 'udp', port: '61001-61254', source_ips: ['203.0.113.0/24'] }];
  const { id } = await cloud.create('firewall', { name: 'wall', rules });
  await cloud.create('server', { ...SERVER, firewalls: [{ firewall: id }] });
  const admits = (change) =>
    cloud.world.hosts.get('one').spec.admits({ protocol: 'udp', port: 61011, source: '203.0.113.7', ...change });

  expect([{}, { port: 61000 }, { protocol: 'tcp' }, { source: '192.0.2.1' }].map(admits)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

test('a placement group holds ten servers', async () => {
  const { id } = await cloud.create('placement_group', { name: 'spread', type: 'spread' });
  const answers = [];
  for (let i = 0; i < 11; i++) {
    answers.push(await cloud.refusal('POST', '/servers', { ...SERVER, name: `s${i}`, placement_group: id }));
  }

  expect(answers.slice(9)).toEqual(['201', '422 placement_error']);
});
