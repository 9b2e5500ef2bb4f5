import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { generateSecrets } from '@taloskit/talos-config';
import { Rig, until } from './testing/rig.js';

const CP = '10.1.1.11';

describe('a router', () => {
  test.each([
    ['is not cloud-config', (text) => text.replace('#cloud-config', '#')],
    ['leaves forwarding off', (text) => text.replace('ip_forward = 1', 'ip_forward = 0')],
    ['never applies the sysctl', (text) => text.replace('sysctl --system', 'true')],
    ['never loads the ruleset', (text) => text.replace('systemctl restart nftables', 'sync')],
    ['masquerades another zone', (text) => text.replace('10.1.1.0/24 masquerade', '10.1.2.0/24 masquerade')],
    ['drops what it should forward', (text) => text.replace('ip saddr 10.1.1.0/24 accept', '')],
  ])('that %s gives no way out', async (_, edit) => {
    const rig = new Rig();
    rig.router(1, edit);
    rig.node('cp1', CP);
    await rig.settle();
    await expect(rig.call(CP, 'bootstrap')).rejects.toMatchObject({ code: 9, details: 'time is not in sync yet' });
    await expect(rig.call(CP, 'list', { root: '/var/lib/etcd' })).rejects.toMatchObject({ code: 2 });
  });
});

describe('user data', () => {
  test.each([
    ['base64 on AWS', { platform: 'aws', userData: (bytes) => Buffer.from(bytes.toString('base64')) }, /YAML map/],
    ['base64 before 1.8.2', { version: 'v1.8.1' }, /YAML map/],
    [
      'a kind that is too new',
      {
        version: 'v1.12.6',
        edit: (_, all) => all.push({ apiVersion: 'v1alpha1', kind: 'RoutingRuleConfig', name: '1' }),
      },
      /RoutingRuleConfig/,
    ],
    ['a misspelt key', { edit: (main) => (main.machine.sysctl = {}) }, /machine.sysctl/],
    ['Kubernetes out of range', { kubernetes: 'v1.30.0' }, /v1.30.0 is not supported/],
    [
      'two hostnames',
      { edit: (_, all) => all.push({ apiVersion: 'v1alpha1', kind: 'HostnameConfig', auto: 'stable' }) },
      /conflicts/,
    ],
    ['etcd on a worker', { edit: (main) => (main.cluster.etcd = {}) }, /a worker cannot have cluster.etcd/],
  ])('with %s never comes up', async (_, options, reason) => {
    const rig = new Rig();
    const node = rig.node('w1', '10.1.1.21', options);
    await until(() => node.bootFailure);
    expect(node.bootFailure).toMatch(reason);
    expect(rig.hosts.get('w1').listens(50000)).toBe(false);
  });

  test('works as raw gzip on AWS, where time needs no router', async () => {
    const rig = new Rig();
    rig.node('cp1', CP, { platform: 'aws' });
    await rig.bootstrap(CP);
    await rig.settle();
    expect(rig.world.clusters).toEqual([]);
    rig.router(1);
    await rig.healthy();
  });

  test.each([
    ['v1.12.6', 12],
    ['v1.13.9', 7],
  ])('that is empty leads %s to maintenance mode', async (version, code) => {
    const rig = new Rig();
    let data;
    const node = rig.node('cp1', CP, { version, userData: (bytes) => ((data = gunzipSync(bytes)), Buffer.alloc(0)) });
    await until(() => rig.hosts.get('cp1').listens(50000));
    expect(node.stage).toBe('maintenance');
    await expect(rig.call(CP, 'version')).rejects.toMatchObject({ code: 14 });
    await expect(rig.call(CP, 'bootstrap', {}, { insecure: true })).rejects.toMatchObject({ code });

    await rig.call(CP, 'applyConfiguration', { data, mode: 1 }, { insecure: true });

    await until(() => rig.call(CP, 'version').catch(() => false));
    await expect(rig.call(CP, 'version', {}, { insecure: true })).rejects.toMatchObject({ code: 14 });
  });
});

describe('a worker', () => {
  test.each([
    ['no default route', (main) => delete main.machine.network.interfaces],
    [
      "a route through the router's own address",
      (main) => (main.machine.network.interfaces[0].routes[0].gateway = '10.1.1.10'),
    ],
    ['DHCP turned off', (main) => delete main.machine.network.interfaces[0].dhcp],
    ['the wrong trustd token', (main) => (main.machine.token = 'aaaaaa.bbbbbbbbbbbbbbbb')],
    [
      'its private endpoint filtered out, as its peer has',
      (main) => (main.machine.network.kubespan.filters.endpoints = ['192.0.2.0/24']),
    ],
  ])('with %s gets no API', async (_, edit) => {
    const rig = new Rig();
    rig.balanced = false;
    rig.router(1);
    rig.node('cp1', CP, { edit: (main) => (main.machine.network.kubespan.filters.endpoints = ['192.0.2.0/24']) });
    rig.node('w1', '10.1.1.21');
    rig.node('w2', '10.1.1.22', { edit });
    await until(() => rig.hosts.get('w1').listens(50000));
    await rig.settle();
    expect(rig.hosts.get('w2').listens(50000)).toBe(false);
  });

  test('of another cluster never joins', async () => {
    const rig = await new Rig().cluster();
    rig.node('w1', '10.1.1.21', { bundle: await generateSecrets({ serviceAccountKey: 'p256' }) });
    await rig.settle();
    expect(rig.world.kube.list('Node').map(({ metadata }) => metadata.name)).toEqual(['cp1']);
  });

  test('without KubePrism registers only through the endpoint', async () => {
    const rig = await new Rig().cluster();
    rig.balanced = false;
    const worker = rig.node('w1', '10.1.1.21', { edit: (main) => delete main.machine.features.kubePrism });
    await rig.settle();
    expect([worker.stage, worker.ready]).toEqual(['running', false]);
    rig.balanced = true;
    await rig.healthy();
  });

  test('that is held back boots when it is let go', async () => {
    const rig = await new Rig().cluster();
    rig.world.delayBoot('w1', Infinity);
    const worker = rig.node('w1', '10.1.1.21');
    await rig.settle();
    expect(worker.stage).toBe('down');
    rig.world.delayBoot('w1', 0);
    await rig.healthy();
  });
});

describe('two zones', () => {
  async function crosses({ router, edit, blocks, platform }) {
    const rig = new Rig();
    if (blocks) rig.blocks = blocks;
    for (const zone of [1, 2]) {
      rig.router(zone, router);
      rig.node(`cp${zone}`, `10.1.${zone}.11`, { edit, platform });
    }
    await rig.settle();
    return rig.call(CP, 'version', {}, { headers: { node: '10.1.2.11' } }).then(
      () => 'OK',
      ({ code }) => code,
    );
  }

  test('are joined when everything agrees', async () => expect(await crosses({})).toBe('OK'));

  test.each([
    ['KubeSpan is off', { edit: (main) => (main.machine.network.kubespan.enabled = false) }],
    ['no endpoint is announced', { edit: (_, all) => all.pop() }],
    [
      "another host's port is announced",
      { edit: (_, [, { extraAnnouncedEndpoints: list }]) => (list[0] = list[0].replace('61011', '61012')) },
    ],
    ['the routers have no inbound map', { router: (text) => text.replace(/udp dport 61001.*/, '') }],
    ['the routers have no outbound map', { router: (text) => text.replace(/udp sport 51820.*/, '') }],
    ['the routers drop mapped packets', { router: (text) => text.replace('ct status dnat accept', '') }],
    [
      "the routers' firewalls are closed",
      { blocks: (name, { protocol }) => name.startsWith('router') && protocol === 'udp' },
    ],
    ["the nodes' security groups are closed", { platform: 'aws', blocks: (_, { port }) => port === 51820 }],
    ['the nodes lie in the pod range', { edit: (main) => (main.cluster.network = { podSubnets: ['10.0.0.0/12'] }) }],
  ])('stay apart when %s', async (_, options) => expect(await crosses(options)).toBe(14));
});

test('the critical path adds up what had to happen in turn', async () => {
  const rig = await new Rig().cluster({ workers: 1 });
  // Router 35, time 3, the kubelet's pull 10 and start 5, the API server's pull 10 and start 10, registration 2.
  expect(rig.world.criticalPathSeconds()).toBe(75);
});
