import { createHash } from 'node:crypto';
import { inspect } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { STAND_IN_ADDRESS, readYaml } from '@taloskit/core';
import { diffConfigs, isRestrictedLabel, poolConfig } from '../index.js';
import {
  CONTROL_PLANE,
  PLATFORMS,
  WORKER,
  documentsOf,
  errorOf,
  pool,
  render,
  secrets,
  textsOf,
} from '../testing/clusters.js';

const mainOf = (configs, name) => documentsOf(configs.nodes[name])[0];
const ofKind = (configs, name, kind) => documentsOf(configs.nodes[name]).filter((document) => document.kind === kind);

describe('our settings', () => {
  test('a private node routes through the gateway and announces its port on the router', () => {
    const configs = render();

    expect(mainOf(configs, WORKER)).toMatchObject({
      machine: {
        kubelet: { nodeIP: { validSubnets: ['10.1.11.0/24'] } },
        network: {
          interfaces: [{ interface: 'eth0', dhcp: true, routes: [{ network: '0.0.0.0/0', gateway: '10.0.0.1' }] }],
          nameservers: ['185.12.64.1', '185.12.64.2'],
          kubespan: { enabled: true, mtu: 1370, filters: { endpoints: ['10.1.11.0/24'] } },
        },
        time: { servers: ['ntp1.hetzner.de'] },
      },
      cluster: { controlPlane: { endpoint: 'https://192.0.2.1:6443' }, network: { podSubnets: ['10.32.0.0/11'] } },
    });
    expect(ofKind(configs, WORKER, 'KubeSpanEndpointsConfig')[0].extraAnnouncedEndpoints).toEqual([
      '203.0.113.1:61021',
    ]);
    expect(ofKind(configs, WORKER, 'HostnameConfig')).toMatchObject([{ auto: 'off', hostname: WORKER }]);
  });

  test('after the endpoint has moved, tokens keep the first one as their issuer and audience', () => {
    const since = (firstEndpoint) =>
      render({ platform: (zonePool) => ({ ...PLATFORMS.hetzner(zonePool), cluster: { firstEndpoint } }) });
    const first = 'https://192.0.2.77:6443';

    expect(mainOf(since('192.0.2.77'), CONTROL_PLANE).cluster).toMatchObject({
      controlPlane: { endpoint: 'https://192.0.2.1:6443' },
      apiServer: { extraArgs: { 'service-account-issuer': first, 'api-audiences': first } },
    });
    expect(textsOf(since('192.0.2.77'))[WORKER]).toBe(textsOf(render())[WORKER]);
    expect(textsOf(since('192.0.2.1'))).toEqual(textsOf(render()));
  });

  test("a patch's name and time servers take the place of ours, and later patches add to them", () => {
    const servers = (address) => ({ machine: { network: { nameservers: [address] }, time: { servers: [address] } } });
    const newer = [
      { apiVersion: 'v1alpha1', kind: 'ResolverConfig', nameservers: [{ address: '192.0.2.53' }] },
      { apiVersion: 'v1alpha1', kind: 'TimeSyncConfig', ntp: { servers: ['192.0.2.53'] } },
    ];
    const [old, documents] = [[servers('192.0.2.53'), servers('192.0.2.54')], newer].map((all) =>
      render({ patches: { all } }),
    );
    const both = ['192.0.2.53', '192.0.2.54'];

    expect(mainOf(old, WORKER).machine).toMatchObject({ network: { nameservers: both }, time: { servers: both } });
    expect(newer.flatMap(({ kind }) => ofKind(documents, WORKER, kind))).toEqual(newer);
  });

  test('a list that repeats ours is added to, and one that follows RFC 6902 operations still replaces ours', () => {
    const servers = (...nameservers) => ({ machine: { network: { nameservers } } });
    const after = (first) => {
      const talos = { version: 'v1.13.9', contract: '1.11' };
      return mainOf(render({ talos, patches: { all: [first, servers('192.0.2.53')] } }), WORKER).machine.network
        .nameservers;
    };
    const ours = ['185.12.64.1', '185.12.64.2'];

    expect(after(servers(...ours))).toEqual([...ours, '192.0.2.53']);
    expect(after([{ op: 'add', path: '/debug', value: true }])).toEqual(['192.0.2.53']);
  });

  test('a PTP device takes the place of our time servers', () => {
    const ptp = { apiVersion: 'v1alpha1', kind: 'TimeSyncConfig', ptp: { devices: ['/dev/ptp0'] } };

    expect(ofKind(render({ patches: { all: [ptp] } }), WORKER, 'TimeSyncConfig')).toEqual([ptp]);
  });

  test('a public node announces its own address, and a lone public control plane runs workloads', () => {
    const configs = render({ platform: PLATFORMS.awsPublic });
    const three = render({ platform: PLATFORMS.awsPublic, pools: [pool(1, { controlPlanes: 3 })] });

    expect(ofKind(configs, WORKER, 'KubeSpanEndpointsConfig')[0].extraAnnouncedEndpoints).toEqual([
      '198.18.11.21:51820',
    ]);
    expect(
      [configs, three, render()].map((each) => mainOf(each, CONTROL_PLANE).cluster.allowSchedulingOnControlPlanes),
    ).toEqual([true, undefined, undefined]);
  });

  test.each(['1.11', '1.13'])(
    "certificates name the cluster's endpoint and the zone's, once, on contract %s",
    (contract) => {
      const pools = [1, 2].map((region) => pool(region, { controlPlanes: 1 }));
      const configs = render({ pools, endpoint: 'API.example.com.', talos: { version: '1.13.9', contract } });

      const { machine, cluster } = mainOf(configs, 'demo-r2-1-control-plane-1');
      expect([machine.certSANs, cluster.apiServer.certSANs]).toEqual(Array(2).fill(['api.example.com', '192.0.2.2']));
    },
  );

  test.each(Object.keys(PLATFORMS))("on %s, adding workers or a zone changes no other node's config", (name) => {
    const platform = PLATFORMS[name];
    const lone = textsOf(render({ platform, pools: [pool(1, { controlPlanes: 1 })] }));
    const grown = textsOf(
      render({ platform, pools: [pool(1, { controlPlanes: 1, workers: 2 }), pool(2, { workers: 1 })] }),
    );
    const three = textsOf(render({ platform, pools: [pool(1, { controlPlanes: 3, workers: 1 })] }));
    const five = textsOf(
      render({ platform, pools: [pool(2, { controlPlanes: 1 }), pool(1, { controlPlanes: 4, workers: 1 })] }),
    );

    expect(grown).toMatchObject(lone);
    expect(five).toMatchObject(three);
  });

  test('workers register their taints and leave out restricted labels; control planes set both', () => {
    const settings = {
      labels: { 'node-role.kubernetes.io/edge': '' },
      taints: [{ key: 'a', value: 'b', effect: 'NoSchedule' }],
    };
    const configs = render({ pools: [pool(1, { controlPlanes: 1, workers: 1, web: settings, control: settings })] });

    const { kubelet, nodeLabels, nodeTaints } = mainOf(configs, WORKER).machine;
    expect([kubelet.extraConfig.registerWithTaints, nodeTaints]).toEqual([settings.taints, undefined]);
    expect(Object.keys(nodeLabels)).toEqual([
      'taloskit/pool',
      'topology.kubernetes.io/region',
      'topology.kubernetes.io/zone',
    ]);
    expect(mainOf(configs, CONTROL_PLANE).machine).toMatchObject({
      nodeLabels: settings.labels,
      nodeTaints: { a: 'b:NoSchedule' },
    });
  });

  test.each([
    ['node-restriction.kubernetes.io/a', true],
    ['kubernetes.io/role', true],
    ['x.k8s.io/a', true],
    ['node.kubernetes.io/a', false],
    ['topology.kubernetes.io/zone', false],
    ['notkubernetes.io/a', false],
    ['plain', false],
  ])('whether %s is restricted: %s', (key, restricted) => {
    expect(isRestrictedLabel(key)).toBe(restricted);
  });

  test('only configs that hold a stand-in are marked', () => {
    const platform = (zonePool) => {
      const reserved = PLATFORMS.awsPublic(zonePool);
      return {
        ...reserved,
        reserved: false,
        publicAddresses: { ...reserved.publicAddresses, [WORKER]: STAND_IN_ADDRESS },
      };
    };
    const texts = textsOf(render({ platform }));

    expect(texts[WORKER]).toMatch(/^# .*stand-in/);
    expect(texts[CONTROL_PLANE]).toMatch(/^version:/);
  });
});

describe('keeping pods from user data', () => {
  test("the rule follows patched pod subnets, and avoids the user's priorities", () => {
    const all = [
      { cluster: { network: { podSubnets: ['10.200.0.0/16', 'fd00::/56'] } } },
      { apiVersion: 'v1alpha1', kind: 'RoutingRuleConfig', name: '1000', table: 7 },
    ];

    expect(ofKind(render({ patches: { all } }), WORKER, 'RoutingRuleConfig').slice(1)).toMatchObject([
      { name: '1001', src: '10.200.0.0/16', dst: '169.254.169.254/32', action: 'prohibit' },
    ]);
  });

  test('it is left out where it is not needed or not wanted', () => {
    for (const options of [{ platform: PLATFORMS.awsPrivate }, { allowPodMetadataAccess: true }]) {
      expect(ofKind(render(options), WORKER, 'RoutingRuleConfig')).toEqual([]);
    }
  });

  test('Talos 1.12 cannot block it, so the user must accept that', () => {
    expect(errorOf(() => render({ talos: { version: 'v1.12.6' } })).problems).toMatchObject([
      { path: 'allowPodMetadataAccess' },
    ]);
  });
});

describe('patches', () => {
  test('they apply from wide to narrow', () => {
    const mark = (name) => ({ machine: { certSANs: [name] } });
    const web = { patches: [mark('pool')], nodes: { 1: { patches: [mark('node')] } } };
    const patches = { workers: [mark('role')], controlPlanes: [mark('other')], all: [mark('all')] };
    const configs = render({ pools: [pool(1, { controlPlanes: 1, workers: 2, web })], patches });

    expect(mainOf(configs, WORKER).machine.certSANs).toEqual(['all', 'role', 'pool', 'node']);
    expect(mainOf(configs, 'demo-r1-1-worker-2').machine.certSANs).toEqual(['all', 'role', 'pool']);
  });

  test('an added address and route are there once, however often configs are made', () => {
    const patch = readYaml(
      'machine: {network: {interfaces: [{interface: eth0, addresses: [10.9.0.2/24], routes: [{network: 10.8.0.0/16}]}]}}',
    );
    const runs = [1, 2, 3].map(() => render({ patches: { workers: [patch] } }));

    expect(mainOf(runs[2], WORKER).machine.network.interfaces).toMatchObject([
      { addresses: ['10.9.0.2/24'], routes: [{ network: '0.0.0.0/0' }, { network: '10.8.0.0/16' }] },
    ]);
    expect(textsOf(runs[2])).toEqual(textsOf(runs[0]));
  });

  test('a hostname in the old form is reported where the config has a HostnameConfig', () => {
    const patch = readYaml('machine:\n  network:\n    hostname: other\n', { file: 'name.yaml' });

    expect(errorOf(() => render({ patches: { workers: [patch] } })).message).toContain(
      'name.yaml:3:5: machine.network.hostname clashes with the HostnameConfig document',
    );
  });

  test('our KubeSpan settings move to the newer document when a patch uses it', () => {
    const configs = render({ patches: { all: [{ apiVersion: 'v1alpha1', kind: 'KubeSpanConfig', mtu: 1300 }] } });

    expect(mainOf(configs, WORKER).machine.network.kubespan).toBeUndefined();
    expect(ofKind(configs, WORKER, 'KubeSpanConfig')).toMatchObject([{ enabled: true, mtu: 1300 }]);
  });

  test('RFC 6902 works up to contract 1.11', () => {
    const patches = { all: [[{ op: 'replace', path: '/machine/install/disk', value: '/dev/vdb' }]] };

    expect(
      mainOf(render({ patches, talos: { version: 'v1.13.9', contract: '1.11' } }), WORKER).machine.install.disk,
    ).toBe('/dev/vdb');
    expect(() => render({ patches })).toThrow('write a strategic merge patch');
  });
});

describe('versions and stability', () => {
  test('upgrading Talos under the same contract changes no config', () => {
    const on = (version) => textsOf(render({ talos: { version, contract: '1.11' }, allowPodMetadataAccess: true }));

    expect(on('v1.14.0')).toEqual(on('v1.11.6'));
    expect(on('v1.14.0')[CONTROL_PLANE]).toContain(secrets.reveal().secrets.secretboxencryptionsecret);
  });

  // If this fails, a release would plan changes to every running cluster.
  test.each([
    ['1.8', 'd86446bf603d0a7c'],
    ['1.12', '6b689516c9258880'],
    ['1.13', '6b689516c9258880'],
  ])('the bytes of contract %s stay as released', (contract, digest) => {
    const values = JSON.stringify(secrets.reveal()).match(/(?<=:")[^"]+/g);
    const texts = Object.values(PLATFORMS).flatMap((platform) =>
      Object.values(textsOf(render({ platform, talos: { version: 'v1.13.9', contract } }))),
    );
    const blanked = values.reduce(
      (text, value) => text.replaceAll(`"${value}"`, '*').replaceAll(value, '*'),
      // The one setting that was added since. Running clusters get it as a change of its own.
      texts.join('').replace(/^ +listenSubnets:\n( +- .*\n)+/gm, ''),
    );

    expect(createHash('sha256').update(blanked).digest('hex').slice(0, 16)).toBe(digest);
  });

  test('versions need no "v", and an unknown release takes the newest contract with a notice', () => {
    const configs = render({ talos: { version: '1.17.0' }, kubernetes: { version: '1.39.0' } });

    expect(configs).toMatchObject({ talosVersion: 'v1.17.0', kubernetesVersion: 'v1.39.0', contract: '1.14' });
    expect(configs.notices).toEqual([expect.stringContaining('newer than taloskit knows')]);
  });

  test('faults in options and patches are reported together', () => {
    const error = errorOf(() =>
      render({
        talos: { version: 'v1.12.6', contract: '1.13' },
        kubernetes: { version: 'v1.36.0' },
        endpoint: 'https://a:6443',
        patches: { all: ['machine: {kubelt: {}}'] },
      }),
    );

    expect(error.problems.map(({ path }) => path)).toEqual([
      'machine.kubelt',
      'talos.contract',
      'kubernetes.version',
      'endpoint',
    ]);
  });

  test('overlapping zones and missing platforms are refused', () => {
    expect(() => render({ pools: [pool(1, { controlPlanes: 1 }), pool(1)] })).toThrow('more than once');
    expect(() => render({ platforms: {} })).toThrow('platforms.r1-1 is missing');
    expect(() => render({ pools: [pool(1, { workers: 1 })] })).toThrow('no control plane');
  });

  test('the result shows no secret', () => {
    const configs = render({
      pools: [pool(1, { controlPlanes: 1, control: { patches: ['machine: {env: {A: planted}}'] } })],
    });

    expect(inspect(configs, { depth: null }) + JSON.stringify(configs)).not.toMatch(/planted|LS0t/);
  });
});

describe('poolConfig', () => {
  const options = {
    secrets,
    cluster: 'demo',
    endpoint: '192.0.2.1',
    role: 'worker',
    talos: { version: 'v1.13.9' },
    kubernetes: { version: 'v1.34.1' },
  };

  test("it is a node's config without its name and addresses", () => {
    const { zone, nodes } = pool(1, { workers: 1 });
    const platform = PLATFORMS.hetzner({ zone });
    const config = poolConfig({
      ...options,
      layout: zone.layout,
      subnet: zone.cidr,
      platform,
      kubeSpan: true,
      labels: nodes[0].labels,
    });

    expect(diffConfigs(render().nodes[WORKER].reveal(), config.reveal()).fields.map(({ path }) => path)).toEqual([
      'machine.network.kubespan.filters.endpoints',
      'HostnameConfig.auto',
      'HostnameConfig.hostname',
      'KubeSpanEndpointsConfig.extraAnnouncedEndpoints',
    ]);
  });

  test('a fixed hostname gets a notice, and a label that could never be set is refused', () => {
    const notices = [];
    const patches = [{ apiVersion: 'v1alpha1', kind: 'HostnameConfig', auto: 'off', hostname: 'a' }];
    poolConfig({ ...options, patches, onNotice: (notice) => notices.push(notice) });

    expect(notices).toEqual([expect.stringContaining('the same name')]);
    expect(() => poolConfig({ ...options, labels: { 'node-role.kubernetes.io/a': '' } })).toThrow('may not set');
  });
});
