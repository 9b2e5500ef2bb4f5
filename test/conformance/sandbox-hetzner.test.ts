import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { startSandbox } from 'taloskit/sandbox';
import * as fixtures from '../../packages/sandbox/src/hetzner/testing/client.js';
import { describeWithJudges } from '../support/judges.js';
import { openApiProblems } from '../support/openapi.js';

const { BALANCER, NETWORK, PRIVATE, SERVER, SUBNET, clientOf, selectorTarget, service, sshKeyPair, until } = fixtures;

describeWithJudges(['hcloud-openapi.json'], "the sandbox against Hetzner's OpenAPI document", () => {
  let sandbox, api, exchanges;

  beforeEach(async () => {
    sandbox = await startSandbox({ timeScale: 0.0005 });
    api = clientOf(sandbox);
    exchanges = [];
    sandbox.hcloud.onExchange((exchange) => exchanges.push(exchange));
  });
  afterEach(() => sandbox.close());

  async function make(kind, body) {
    const { id } = await api.create(kind, body);
    const path = `/${kind}s/${id}`;
    return { id, path, act: (action, body?) => api.done('POST', `${path}/actions/${action}`, body) };
  }

  async function driveServers(network, group, key) {
    const server = await make('server', {
      ...SERVER,
      ...PRIVATE,
      labels: { role: 'node' },
      user_data: '#cloud-config',
    });
    await server.act('attach_to_network', { network: network.id, ip: '10.1.11.11' });
    await server.act('detach_from_network', { network: network.id });
    await server.act('attach_to_network', { network: network.id });
    await server.act('change_alias_ips', { network: network.id, alias_ips: ['10.1.11.99'] });
    await server.act('add_to_placement_group', { placement_group: group.id });
    await api.done('GET', server.path);
    await server.act('remove_from_placement_group');
    const address = await make('primary_ip', { name: 'spare', type: 'ipv4', location: 'nbg1' });
    await address.act('assign', { assignee_type: 'server', assignee_id: server.id });
    const reverse = { ip: (await api.done('GET', address.path)).primary_ip.ip, dns_ptr: 'a.example.com' };
    for (const owner of [server, address]) await owner.act('change_dns_ptr', reverse);
    await server.act('enable_rescue', { type: 'linux64', ssh_keys: [key.id] });
    await server.act('disable_rescue');
    await address.act('unassign');
    await server.act('change_type', { server_type: 'cpx32', upgrade_disk: false });
    for (const action of ['reboot', 'reset_password', 'reset', 'shutdown', 'poweroff', 'poweron'])
      await server.act(action);
    const { image } = await server.act('create_image', { type: 'snapshot', labels: { a: 'b' } });
    return { server, address, image: { path: `/images/${image.id}` } };
  }

  async function driveBalancer(network, server) {
    const address = await make('primary_ip', { name: 'front', type: 'ipv4', location: 'nbg1' });
    const balancer = await make('load_balancer', {
      ...BALANCER,
      services: [service(6443)],
      public_net: { ipv4: address.id },
    });
    await balancer.act('attach_to_network', { network: network.id, ip: '10.1.11.5' });
    await balancer.act('detach_from_network', { network: network.id });
    await balancer.act('attach_to_network', { network: network.id });
    await balancer.act('add_service', { ...service(80), protocol: 'http' });
    await balancer.act('add_service', service(443));
    const health_check = {
      ...service(6443).health_check,
      protocol: 'http',
      http: { path: '/version', tls: true, status_codes: ['401'] },
    };
    await balancer.act('update_service', { listen_port: 6443, health_check });
    await balancer.act('delete_service', { listen_port: 443 });
    await balancer.act('add_target', { ...selectorTarget('role=node'), use_private_ip: true });
    await balancer.act('add_target', { type: 'server', server: { id: server.id }, use_private_ip: true });
    await until(async () => JSON.stringify(await api.done('GET', balancer.path)).includes('unhealthy'));
    await balancer.act('remove_target', { type: 'server', server: { id: server.id } });
    await balancer.act('change_dns_ptr', { ip: (await api.done('GET', address.path)).primary_ip.ip, dns_ptr: null });
    await balancer.act('change_algorithm', { type: 'least_connections' });
    await balancer.act('change_type', { load_balancer_type: 'lb21' });
    await balancer.act('disable_public_interface');
    await balancer.act('enable_public_interface');
    return balancer;
  }

  async function driveFirewall() {
    const rules = [{ direction: 'in', protocol: 'udp', port: '61001-61254', source_ips: ['0.0.0.0/0', '::/0'] }];
    const firewall = await make('firewall', { name: 'wall', rules });
    await make('server', {
      ...SERVER,
      name: 'router',
      labels: { role: 'router' },
      firewalls: [{ firewall: firewall.id }],
    });
    await firewall.act('set_rules', {
      rules: [...rules, { direction: 'in', protocol: 'icmp', source_ips: ['0.0.0.0/0'] }],
    });
    await firewall.act('apply_to_resources', { apply_to: [selectorTarget('role=router')] });
    await api.done('GET', firewall.path);
    await firewall.act('remove_from_resources', { remove_from: [selectorTarget('role=router')] });
    return make('firewall', { name: 'unused' });
  }

  async function driveDns() {
    const zone = await make('zone', { name: 'example.com', mode: 'primary' });
    const records = (host) => ({ records: [{ value: `203.0.113.${host}` }] });
    await api.done('POST', '/zones/example.com/rrsets', { name: 'kube', type: 'A', ttl: 60, ...records(1) });
    const path = `${zone.path}/rrsets/kube/A`;
    await api.done('POST', `${path}/actions/set_records`, records(2));
    await api.done('POST', `${path}/actions/add_records`, records(3));
    await api.done('POST', `${path}/actions/remove_records`, records(2));
    await api.done('POST', `${path}/actions/update_records`, { records: [{ value: '203.0.113.3', comment: '' }] });
    await zone.act('change_ttl', { ttl: 600 });
    const primaries = { primary_nameservers: [{ address: '203.0.113.1' }] };
    const secondary = await make('zone', { name: 'example.net', mode: 'secondary', ...primaries });
    await secondary.act('change_primary_nameservers', primaries);
    await api.done('GET', secondary.path);
    await api.done('POST', `${path}/actions/change_ttl`, { ttl: null });
    await api.done('POST', `${path}/actions/change_protection`, { change: false });
    await api.done('PUT', path, { labels: { a: 'b' } });
    expect((await api.done('GET', path)).rrset).toMatchObject({ ttl: null, ...records(3) });
    await api.done('GET', `${zone.path}/rrsets?type=A&label_selector=a%3Db`);
    await api.done('DELETE', path);
    return zone;
  }

  test('every simulated operation takes and gives what the document says', async () => {
    const network = await make('network', NETWORK);
    await (
      await make('network', { name: 'small', ip_range: '10.0.0.0/24' })
    ).act('change_ip_range', { ip_range: '10.0.0.0/16' });
    const route = { destination: '0.0.0.0/0', gateway: '10.1.11.10' };
    await network.act('add_route', route);
    await network.act('add_subnet', { ...SUBNET, ip_range: '10.16.0.0/12' });
    await api.done('GET', network.path);
    await network.act('delete_route', route);
    await network.act('delete_subnet', { ip_range: '10.16.0.0/12' });
    const group = await make('placement_group', { name: 'spread', type: 'spread' });
    const key = await make('ssh_key', { name: 'key', public_key: sshKeyPair().publicKey });
    const { server, address, image } = await driveServers(network, group, key);
    const balancer = await driveBalancer(network, server);
    const volume = await make('volume', { name: 'data', size: 10, server: server.id });
    await volume.act('attach', { server: server.id });
    await volume.act('resize', { size: 20 });
    await volume.act('detach');
    const zone = await driveDns();
    const resources = [server, balancer, address, image, volume, group, key, await driveFirewall(), network, zone];

    for (const { path } of resources) {
      const [, kind] = path.split('/');
      await api.done('PUT', path, { labels: { 'example.com/a': '' } });
      await api.done('GET', path);
      await api.done('GET', `/${kind}?per_page=50`);
      if (kind === 'placement_groups' || kind === 'ssh_keys') continue;
      const open = { delete: false, ...(kind === 'servers' && { rebuild: false }) };
      if (kind !== 'firewalls') await api.done('POST', `${path}/actions/change_protection`, open);
      await api.done('GET', `${path}/actions`);
      const { actions } = await api.done('GET', `/${kind}/actions?status=success&sort=id:desc`);
      await api.done('GET', `/${kind}/actions/${actions[0].id}`);
    }
    for (const kind of ['locations', 'server_types', 'load_balancer_types']) {
      await api.done('GET', `/${kind}/${(await api.done('GET', `/${kind}`))[kind][0].id}`);
    }
    for (const path of ['/pricing', '/actions/1']) await api.done('GET', path);
    for (const path of ['/datacenters', '/datacenters/1']) {
      expect(await api.refusal('GET', path)).toBe('410 deprecated_api_endpoint');
    }
    for (const { path } of resources) await api.done('DELETE', path);

    expect(exchanges.flatMap(openApiProblems)).toEqual([]);
    const driven = new Set(sandbox.traffic.calls.map(({ operation }) => operation));
    expect(sandbox.hcloud.operations().filter((operation) => !driven.has(operation))).toEqual([]);
  });

  test('errors and failed actions fit too', async () => {
    await clientOf(sandbox, 'wrong').send('GET', '/servers');
    await api.send('POST', '/servers', { ...SERVER, server_type: 'cx22' });
    for (const fault of ['throttle', 'server-error', 'conflict', 'failed-action']) {
      sandbox.traffic.intercept = ({ write }) => (write ? fault : undefined);
      const { action } = await api.send('POST', '/servers', SERVER);
      if (action) expect(await api.finished(action)).toMatchObject({ status: 'error' });
    }

    expect(new Set(exchanges.map(({ status }) => status))).toEqual(new Set([401, 422, 429, 500, 409, 201, 200]));
    expect(exchanges.flatMap(openApiProblems)).toEqual([]);
  });

  test.each([
    ['is not in the document', () => ({ path: '/machines' })],
    ['is not in the document', () => ({ method: 'PATCH' })],
    ['parameter name is unknown', () => ({ query: new URLSearchParams('name=a') })],
    ['parameter id is missing', () => ({ method: 'GET', path: '/actions' })],
    ['parameter id must be integer', () => ({ method: 'GET', path: '/servers/one' })],
    ['parameter status/0 must be equal', () => ({ method: 'GET', query: new URLSearchParams('status=up') })],
    ['request/datacenter is unknown', () => ({ request: { ...SERVER, datacenter: 'nbg1-dc3' } })],
    ['request/public_net/ip is unknown', () => ({ request: { ...SERVER, public_net: { ip: 1 } } })],
    ["required property 'image'", () => ({ request: { ...SERVER, image: undefined } })],
    ['does not answer 200', () => ({ status: 200 })],
    [
      'answer/server/id must be integer',
      ({ response }) => ({ response: { ...response, server: { ...response.server, id: '1' } } }),
    ],
  ])('the validator reports "%s"', async (problem, spoil) => {
    await api.send('POST', '/servers', SERVER);
    const [exchange] = exchanges;

    expect(openApiProblems(exchange)).toEqual([]);
    expect(openApiProblems({ ...exchange, ...spoil(exchange) }).join('\n')).toContain(problem);
  });
});
