import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { beforeEach, expect, test } from '@jest/globals';
import { BALANCER, NETWORK, selectorTarget, service, until } from './testing/client.js';
import { useCloud } from './testing/cloud.js';

const cloud = useCloud();
const TARGET = { ...selectorTarget('role=node'), use_private_ip: true };
let network, balancer;

const act = (action, body?) => cloud.done('POST', `/load_balancers/${balancer.id}/actions/${action}`, body);
const attempt = (action, body?) => cloud.refusal('POST', `/load_balancers/${balancer.id}/actions/${action}`, body);
const front = (port) => ({ host: balancer.public_net.ipv4.ip, port });
const healthy = (port) => cloud.world.edge.targets(front(port), '192.0.2.1').map(({ spec }) => spec.name);

function addNode(name, ports = []) {
  cloud.hcloud.addServer({ name, labels: { role: 'node' }, network: 'net' });
  return Object.assign(cloud.world.hosts.get(name), { ports: new Set(ports) });
}

async function wire() {
  await act('attach_to_network', { network: network.id, ip: '10.1.11.250' });
  await act('add_target', TARGET);
}

beforeEach(async () => {
  network = await cloud.create('network', NETWORK);
  balancer = await cloud.create('load_balancer', { ...BALANCER, services: [service(6443), service(50000, 50001)] });
});

test('connections are spread over every target whose check passes, including ones that come later', async () => {
  const first = addNode('first', [50000, 50001]);
  await wire();
  addNode('worker', [50000]);
  addNode('second', [50000, 50001]);
  expect(healthy(50000)).not.toContain('second');
  await until(() => healthy(50000).length === 2);

  const answers = [];
  for (let i = 0; i < 4; i++) answers.push(await text(connect(await cloud.dial(front(50000)))));
  expect(answers.sort()).toEqual(['first:50000', 'first:50000', 'second:50000', 'second:50000']);

  first.ports.clear();
  expect(healthy(50000)).toContain('first');
  await until(() => healthy(50000).join() === 'second');
});

test('an HTTP check of the Kubernetes API passes only with TLS and status 401', async () => {
  addNode('node', [6443]);
  await wire();
  const check = (http) =>
    act('update_service', {
      listen_port: 6443,
      health_check: { ...service(6443).health_check, protocol: 'http', http },
    });
  await until(() => healthy(6443).length === 1);

  await check({ path: '/version', tls: true });
  await until(() => healthy(6443).length === 0);
  await check({ path: '/version', tls: true, status_codes: ['401'] });
  await until(() => healthy(6443).length === 1);

  expect(healthy(6443)).toEqual(['node']);
});

test('the critical path counts create, attach and target, then the checks', async () => {
  const host = addNode('node');
  await wire();
  const { ready, healthCheck } = cloud.world.edge.balancerSeconds(host);

  expect(ready).toBeGreaterThanOrEqual(3 + 2 + 1);
  expect(ready).toBeLessThanOrEqual(6 + 8 + 3);
  expect(healthCheck).toBe(3);
});

test('targets and services are refused out of order, twice, or beyond the type', async () => {
  expect(await attempt('add_target', TARGET)).toBe('422 load_balancer_not_attached_to_network');
  await wire();
  const outsider = {
    type: 'server',
    server: { id: cloud.hcloud.addServer({ name: 'outsider' }) },
    use_private_ip: true,
  };

  expect(await attempt('add_target', TARGET)).toBe('422 target_already_defined');
  expect(await attempt('add_target', outsider)).toBe('422 resolve_cloud_private_targets_error');
  expect(await attempt('attach_to_network', { network: network.id })).toBe('422 load_balancer_already_attached');
  expect(await attempt('add_service', service(6443))).toBe('412 source_port_already_used');
  expect(await attempt('add_service', { ...service(53), protocol: 'udp' })).toBe('422 invalid_input');
  expect(await attempt('add_service', { protocol: 'tcp', listen_port: 80 })).toBe('422 invalid_input');
  for (const port of [1, 2, 3]) await act('add_service', service(port));
  expect(await attempt('add_service', service(4))).toBe('422 invalid_input');
});

test("a service gets defaults for what Hetzner's own clients leave out", async () => {
  await act('add_service', { protocol: 'tcp', listen_port: 443, destination_port: 30443 });
  await act('add_service', { protocol: 'http' });
  await act('add_service', { protocol: 'http', listen_port: 81, health_check: { protocol: 'tcp', port: 9 } });
  const times = { interval: 15, timeout: 10, retries: 3 };

  expect(cloud.hcloud.list('load_balancers')[0].services.slice(2)).toMatchObject([
    { proxyprotocol: false, health_check: { protocol: 'tcp', port: 30443, ...times } },
    { listen_port: 80, destination_port: 80, health_check: { protocol: 'http', port: 80, http: { path: '/' } } },
    { destination_port: 80, health_check: { protocol: 'tcp', port: 9, ...times } },
  ]);
});

test('an update keeps what it leaves out, at any depth', async () => {
  const health_check = { protocol: 'http', http: { path: '/up' } };
  await act('add_service', { protocol: 'http', http: { cookie_name: 'a' }, health_check });
  await act('update_service', {
    listen_port: 80,
    http: { sticky_sessions: true },
    health_check: { http: { tls: true } },
  });
  await act('update_service', { listen_port: 6443, http: {}, health_check: { interval: 9, http: {} } });

  const [first, , last] = cloud.hcloud.list('load_balancers')[0].services;
  expect(first).toEqual({ ...service(6443), health_check: { ...service(6443).health_check, interval: 9 } });
  expect(last).toMatchObject({
    http: { cookie_name: 'a', sticky_sessions: true },
    health_check: { http: { path: '/up', tls: true } },
  });
  expect(await attempt('update_service', { listen_port: 6443, health_check: { http: { path: '/' } } })).toBe(
    '422 invalid_input',
  );
});

test('a balancer can be made with no public side before it is attached, as the cloud controller does', async () => {
  balancer = await cloud.create('load_balancer', { ...BALANCER, name: 'inner', public_interface: false });
  await wire();
  expect(cloud.hcloud.list('load_balancers')[1]).toMatchObject({ public_net: { enabled: false }, private_net: [{}] });
});

test('matches beyond the limit wait for a larger type', async () => {
  await wire();
  for (let i = 0; i < 26; i++) addNode(`node-${i}`);
  const matches = () => cloud.hcloud.list('load_balancers')[0].targets[0].targets;

  expect(matches()).toHaveLength(25);
  await act('change_type', { load_balancer_type: 'lb21' });
  expect(matches()).toHaveLength(26);
  expect(await attempt('change_type', { load_balancer_type: 'lb11' })).toBe('422 invalid_load_balancer_type');
});

test('a second change conflicts with one that is running', async () => {
  cloud.freeze();

  expect(await attempt('add_service', service(80))).toBe('201');
  expect(await attempt('add_service', service(443))).toBe('409 conflict');
});

test('a primary IP of the same location becomes the address, and outlives the balancer', async () => {
  const { id, ip } = await cloud.create('primary_ip', { name: 'ip', type: 'ipv4', location: 'nbg1' });
  const body = { ...BALANCER, name: 'second', public_net: { ipv4: id } };
  const create = (change) => cloud.refusal('POST', '/load_balancers', { ...body, ...change });

  expect(await create({ location: 'fsn1' })).toBe('422 primary_ip_location_mismatch');
  expect(await create({ public_net: { ipv6: id } })).toBe('412 primary_ip_version_mismatch');
  const second = await cloud.create('load_balancer', body);
  expect(second.public_net.ipv4).toMatchObject({ id, ip });
  expect(await create({ name: 'third' })).toBe('422 primary_ip_assigned');
  await cloud.done('DELETE', `/load_balancers/${second.id}`);
  expect(cloud.hcloud.list('primary_ips')).toMatchObject([{ ip, assignee_id: null }]);
});
