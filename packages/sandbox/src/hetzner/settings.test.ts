// Hetzner's Terraform provider reads back all that it sets, and plans a change if anything differs.
import { expect, test } from '@jest/globals';
import { BALANCER, NETWORK, PRIVATE, SERVER, SUBNET } from './testing/client.js';
import { useCloud } from './testing/cloud.js';

const cloud = useCloud();

async function make(kind, body) {
  const made = await cloud.create(kind, body);
  const path = `/${kind}s/${made.id}`;
  return {
    ...made,
    path,
    read: async () => (await cloud.send('GET', path))[kind],
    act: (action, request) => cloud.done('POST', `${path}/actions/${action}`, request),
    attempt: (action, request) => cloud.refusal('POST', `${path}/actions/${action}`, request),
  };
}

test('a network grows while it is empty, and a subnet with no range takes the first free /24', async () => {
  const network = await make('network', {
    name: 'net',
    ip_range: '10.1.0.0/17',
    subnets: [{ ...SUBNET, ip_range: '10.1.0.0/23' }],
  });
  await network.act('change_ip_range', { ip_range: '10.1.0.0/16' });
  await network.act('add_subnet', { ...SUBNET, ip_range: undefined });
  await cloud.done('PUT', network.path, { expose_routes_to_vswitch: true });

  expect(await network.read()).toMatchObject({
    ip_range: '10.1.0.0/16',
    subnets: [{}, { ip_range: '10.1.2.0/24' }],
    expose_routes_to_vswitch: true,
  });
  expect(await network.attempt('change_ip_range', { ip_range: '10.1.0.0/17' })).toBe('422 invalid_input');
});

test("a server's alias addresses are nobody else's", async () => {
  const { id: network } = await make('network', NETWORK);
  const [first, second] = [await make('server', SERVER), await make('server', { ...SERVER, name: 'two' })];
  await first.act('attach_to_network', { network, alias_ips: ['10.1.11.2'] });
  expect(await second.attempt('attach_to_network', { network, ip: '10.1.11.2' })).toBe('422 ip_not_available');

  await first.act('change_alias_ips', { network, alias_ips: ['10.1.11.3'] });
  await second.act('attach_to_network', { network });

  expect((await first.read()).private_net).toMatchObject([{ ip: '10.1.11.1', alias_ips: ['10.1.11.3'] }]);
  expect((await second.read()).private_net).toMatchObject([{ ip: '10.1.11.2' }]);
});

test('a volume moves between servers of its location, and only grows', async () => {
  const volume = await make('volume', { name: 'data', size: 10, location: 'nbg1', format: 'ext4' });
  await make('server', { ...SERVER, ...PRIVATE, volumes: [volume.id] });
  const near = await make('server', { ...SERVER, name: 'near' });
  const far = await make('server', { ...SERVER, name: 'far', location: 'fsn1' });
  expect(await volume.attempt('attach', { server: near.id })).toBe('422 volume_already_attached');
  await volume.act('detach');
  expect(await volume.attempt('attach', { server: far.id })).toBe('422 service_error');

  await volume.act('attach', { assignee: { type: 'server', id: near.id } });
  await volume.act('resize', { size: 20 });

  expect(await volume.read()).toMatchObject({ size: 20, format: 'ext4', server: near.id, assignee: { id: near.id } });
  expect(await volume.attempt('resize', { size: 15 })).toBe('422 invalid_input');
});

test('reverse names are kept for own addresses only', async () => {
  const [server, balancer] = [await make('server', SERVER), await make('load_balancer', BALANCER)];
  const six = { ip: server.public_net.ipv6.ip.replace('/64', '5'), dns_ptr: 'six.example.com' };
  await server.act('change_dns_ptr', six);
  for (const owner of [server, balancer]) {
    await owner.act('change_dns_ptr', { ip: owner.public_net.ipv4.ip, dns_ptr: `${owner.name}.example.com` });
    expect((await owner.read()).public_net.ipv4.dns_ptr).toBe(`${owner.name}.example.com`);
  }

  expect((await server.read()).public_net.ipv6.dns_ptr).toEqual([six]);
  expect(await balancer.attempt('change_dns_ptr', six)).toBe('422 invalid_input');
});

test("a zone keeps its TTL, primaries and records' comments until it is deleted", async () => {
  const zone = await make('zone', { name: 'example.com', mode: 'primary', ttl: 600 });
  const primary_nameservers = [{ address: '203.0.113.1' }];
  const secondary = await make('zone', { name: 'example.net', mode: 'secondary', primary_nameservers });
  expect([zone, secondary]).toMatchObject([{ ttl: 600 }, { primary_nameservers }]);
  const [set, records] = [`${zone.path}/rrsets/a/A`, [{ value: '203.0.113.1', comment: 'new' }]];

  await zone.act('change_ttl', { ttl: 60 });
  await cloud.done('POST', `${set}/actions/add_records`, { records: [{ value: '203.0.113.1' }] });
  await cloud.done('POST', `${set}/actions/update_records`, { records });
  await cloud.done('DELETE', secondary.path);

  expect(cloud.hcloud.list('zones')).toMatchObject([{ ttl: 60 }]);
  expect((await cloud.send('GET', set)).rrset.records).toEqual(records);
});
