import { describe, expect, test } from '@jest/globals';
import { MASK, Secret } from '@taloskit/core';
import { classifyDiff, describeConfig, fixedChanges, fixedName, fixedSettings, generateSecrets } from '../index.js';
import { poolConfig, secretsFromConfig, withImageTags } from '../index.js';
import { CONTROL_PLANE, PLATFORMS, WORKER, documentsOf, errorOf, pool } from '../testing/clusters.js';
import { render as renderAny, secrets, textsOf } from '../testing/clusters.js';

const ROLE = 'node-role.kubernetes.io/control-plane';
const render = (options = {}) => renderAny({ talos: { version: 'v1.14.0' }, ...options });
const doc = (kind, body = {}) => ({ apiVersion: 'v1alpha1', kind, ...body });
const byKind = (config) => Object.fromEntries(documentsOf(config).map((it) => [it.kind ?? 'main', it]));
const patched = (...controlPlanes) => textsOf(render({ patches: { controlPlanes } }))[CONTROL_PLANE];
const withLive = (cluster) => (zonePool) => ({ ...PLATFORMS.hetzner(zonePool), cluster });
const pem = (base64) => Buffer.from(base64, 'base64').toString();
const plain = textsOf(render());

describe('a new cluster on Talos 1.14', () => {
  test('keeps only the keys of Talos and etcd in v1alpha1, and has the new defaults', () => {
    const [controlPlane, worker] = [byKind(plain[CONTROL_PLANE]), byKind(plain[WORKER])];
    const { certs } = secrets.reveal();

    expect(Object.keys(controlPlane.main.machine)).toEqual(['type', 'token', 'ca', 'certSANs', 'features']);
    const setKeys = ({ main }) => Object.keys(main.cluster).filter((key) => main.cluster[key] !== null);
    expect([controlPlane, worker].map(setKeys)).toEqual([['token', 'etcd'], ['token']]);
    expect(worker).toMatchObject({
      SecurityProfileConfig: { workloadIsolation: true },
      FilesystemTrimConfig: { interval: '168h0m0s' },
      VolumeConfig: { name: 'EPHEMERAL', mount: { secure: true } },
      KubeAPIServerCAConfig: { acceptedCAs: [pem(certs.k8s.crt)] },
    });
    expect(controlPlane.KubeAuthenticationConfig.configuration.anonymous.conditions).toHaveLength(3);
    expect(controlPlane.KubeAPIServerCAConfig.issuingCA.key).toBe(pem(certs.k8s.key));
    expect(plain[WORKER]).not.toContain('PRIVATE KEY');
  });

  test('has our settings in their own kinds', () => {
    const extra = { labels: { tier: 'a' }, taints: [{ key: 'mine', value: 'x', effect: 'NoSchedule' }] };
    const pools = [pool(1, { controlPlanes: 1, workers: 1, web: extra, control: extra })];
    const { nodes } = render({ pools });
    const { cidr, layout } = pools[0].zone;

    expect(byKind(nodes[CONTROL_PLANE])).toMatchObject({
      KubeNodeConfig: {
        nodeIP: { validSubnets: [cidr] },
        labels: { [ROLE]: '', tier: 'a' },
        taints: { [ROLE]: 'NoSchedule', mine: 'x:NoSchedule' },
      },
      KubeNetworkConfig: { podSubnets: [layout.pods], serviceSubnets: [layout.services] },
      KubeAPIServerConfig: { certExtraSANs: ['192.0.2.1'] },
      KubeSpanConfig: { enabled: true, mtu: 1370, filters: { endpoints: [cidr] } },
      LinkConfig: { name: 'eth0', routes: [{ gateway: '10.0.0.1' }] },
      DHCPv4Config: { name: 'eth0' },
      ResolverConfig: { nameservers: [{ address: '185.12.64.1' }, { address: '185.12.64.2' }] },
      TimeSyncConfig: { ntp: { servers: ['ntp1.hetzner.de'] } },
      RoutingRuleConfig: { src: layout.pods },
      UnattendedInstallConfig: {
        provisioning: { diskSelector: { match: 'disk.dev_path == "/dev/sda"' }, wipe: false },
      },
    });
    expect(byKind(nodes[WORKER]).KubeletConfig.config).toEqual({ registerWithTaints: extra.taints });
  });

  test('is described, and fixed for life, as under the contract before', () => {
    const older = render({ talos: { version: 'v1.14.0', contract: '1.13' } });
    const before = textsOf(older)[CONTROL_PLANE];

    expect(describeConfig(plain[CONTROL_PLANE])).toEqual(describeConfig(before));
    expect(fixedSettings(plain[CONTROL_PLANE])).toEqual(fixedSettings(before));
    expect(render().fixedDigest).toBe(older.fixedDigest);
  });

  test('gives its bundle back, also one with the older kind of encryption key', () => {
    const { bootstraptoken, secretboxencryptionsecret } = secrets.reveal().secrets;
    const data = {
      ...secrets.reveal(),
      secrets: { bootstraptoken, aescbcencryptionsecret: secretboxencryptionsecret },
    };

    expect(secretsFromConfig(plain[CONTROL_PLANE]).reveal()).toEqual(secrets.reveal());
    expect(secretsFromConfig(textsOf(render({ secrets: new Secret(data) }))[CONTROL_PLANE]).reveal()).toEqual(data);
    expect(() => secretsFromConfig(plain[CONTROL_PLANE].replace('BEGIN EC', 'BEGIN X'))).toThrow(
      'not a PEM private key',
    );
  });

  test('gives no bundle that would leave stored Secrets unreadable, as after a rotation of the key', () => {
    const secret = Buffer.alloc(32, 7).toString('base64');
    const providers = [{ secretbox: { keys: [{ name: 'older', secret }] } }];
    const twoKeys = patched(
      doc('KubeEtcdEncryptionConfig', { config: { resources: [{ resources: ['configmaps'], providers }] } }),
    );
    const { message } = errorOf(() => secretsFromConfig(twoKeys));

    expect(message).toContain('is a second key');
    expect(message).not.toContain(secret);
    expect(() => secretsFromConfig(plain[CONTROL_PLANE].replace('name: key2', 'name: key3'))).toThrow('is not key2');
  });
});

test('a live cluster keeps contract 1.13 on Talos 1.14, in a scaling group too', () => {
  const cluster = { contract: '1.13' };
  const group = { secrets, cluster: 'demo', endpoint: '192.0.2.1', role: 'worker', kubernetes: { version: '1.34.1' } };

  expect(textsOf(render({ platform: withLive(cluster) }))).toEqual(textsOf(renderAny()));
  expect(poolConfig({ ...group, talos: { version: 'v1.14.0' }, platform: { cluster } }).reveal()).toBe(
    poolConfig({ ...group, talos: { version: 'v1.13.9' } }).reveal(),
  );
});

describe('patches under contract 1.14', () => {
  test('turn off the CNI, kube-proxy and CoreDNS', () => {
    const off = { enabled: false };
    const config = patched(
      doc('KubeFlannelCNIConfig', { $patch: 'delete' }),
      doc('KubeProxyConfig', off),
      doc('KubeCoreDNSConfig', off),
    );

    expect(describeConfig(config)).toMatchObject({ cni: 'none', proxyDisabled: true, coreDnsDisabled: true });
    expect(fixedChanges(fixedSettings(config), fixedSettings(plain[CONTROL_PLANE]))).toMatchObject([{ to: 'flannel' }]);
  });

  test.each([
    ['machine.kubelet.extraConfig', { maxPods: 200 }, 'use KubeletConfig.config'],
    ['machine.kubelet.clusterDNS', ['10.0.0.9'], 'use KubeletConfig.clusterDNS'],
    ['machine.kubelet.nodeIP', { validSubnets: ['10.0.0.0/8'] }, 'use KubeNodeConfig.nodeIP'],
    ['machine.kubelet.extraMounts', [{ source: '/var/a', destination: '/var/a' }], 'no place for it'],
    ['machine.install.disk', '/dev/sdb', 'use UnattendedInstallConfig.provisioning.diskSelector'],
    ['machine.features.hostDNS', { enabled: true }, 'use ResolverConfig'],
    ['cluster.network.cni', { name: 'none' }, 'use KubeFlannelCNIConfig'],
    ['cluster.proxy.disabled', true, 'use KubeProxyConfig.enabled'],
    ['cluster.allowSchedulingOnControlPlanes', true, 'use KubeNodeConfig.taints'],
    ['cluster.apiServer.admissionControl', [{ name: 'A', configuration: { a: 1 } }], 'use KubeAdmissionControlConfig'],
  ])('to %s get one error, with both ways out', (path, value, advice) => {
    const patch = path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value);

    expect(errorOf(() => patched(patch)).problems).toMatchObject([
      { file: 'patches.controlPlanes[0]', path, message: expect.stringMatching(`${advice}.*talos.contract to "1.13"`) },
    ]);
  });

  test('are told apart from patches that need it', () => {
    const talos = { version: 'v1.14.0', contract: '1.13' };
    const controlPlanes = [doc('KubeSchedulerConfig', { image: 'example.com/scheduler:v1.34.1' })];

    expect(() => render({ talos, patches: { controlPlanes } })).toThrow(
      /cluster.scheduler clashes.*later talos.contract/,
    );
  });

  const { k8s, etcd } = secrets.reveal().certs;
  test.each([
    ['workers', doc('KubeNodeConfig', { labels: { 'node-role.kubernetes.io/web': '' } }), 'may not be set by a worker'],
    ['workers', doc('KubeNetworkConfig', { dnsDomain: 'example.org' }), 'KubeNetworkConfig.dnsDomain differs'],
    ['workers', doc('KubeAPIServerCAConfig', { $patch: 'delete' }), "lost the cluster's own CA"],
    ['all', doc('KubeNetworkConfig', { podSubnets: ['10.1.0.0/16'] }), "overlaps the nodes' own addresses"],
    [
      'all',
      doc('KubeNetworkConfig', { podSubnets: ['172.20.0.0/16'], serviceSubnets: ['172.20.1.0/24'] }),
      'overlaps serviceSubnets',
    ],
    ['all', doc('KubeletConfig', { extraArgs: { 'cert-dir': '/a' } }), 'cert-dir is set by Talos'],
    ['controlPlanes', doc('KubeAPIServerConfig', { extraArgs: { 'tls-min-version': 'a' } }), 'version is set by Talos'],
    [
      'controlPlanes',
      doc('KubeAPIServerCAConfig', { issuingCA: { cert: pem(etcd.crt), key: pem(etcd.key) } }),
      'cannot be patched',
    ],
    [
      'controlPlanes',
      doc('KubeAggregatorCAConfig', { issuingCA: { cert: pem(etcd.crt), key: pem(k8s.key) } }),
      'does not match',
    ],
    [
      'controlPlanes',
      doc('KubeAdmissionControlConfig', {
        name: 'PodSecurity',
        configuration: { exemptions: { namespaces: ['kube-system'] } },
      }),
      'twice',
    ],
  ])('are checked for what would break the cluster: %#', (scope, patch, reason) => {
    expect(() => render({ patches: { [scope]: [patch] } })).toThrow(reason);
  });

  test('get their notices', () => {
    const controlPlanes = [
      doc('KubeProxyConfig', { enabled: false }),
      doc('SysctlConfig', { params: { 'net.ipv4.conf.all.rp_filter': '1' } }),
      doc('KubeNodeConfig', { nodeIP: { validSubnets: ['192.168.0.0/24'] } }),
      { cluster: { acceptedCAs: [{ crt: etcd.crt }] } },
    ];
    const workers = [doc('KubeNodeConfig', { taints: { a: 'NoSchedule' } })];
    const notices = render({ patches: { controlPlanes, workers } }).notices.join();

    for (const text of [
      'delete the KubeFlannel',
      'drops KubeSpan',
      "after the zone's own",
      'is ignored',
      'only as it joins',
    ])
      expect(notices).toContain(text);
  });

  test('may name another installer without repeating the disk', () => {
    const installer = { image: 'example.com/installer:v1.14.0' };
    const { provisioning } = byKind(plain[CONTROL_PLANE]).UnattendedInstallConfig;

    expect(byKind(patched(doc('UnattendedInstallConfig', { installer }))).UnattendedInstallConfig).toMatchObject({
      installer,
      provisioning,
    });
  });

  test.each([
    ['awsPublic', undefined, true],
    ['awsPublic', { $patch: 'delete' }, true],
    ['awsPublic', 'NoSchedule', false],
    ['awsPrivate', undefined, false],
    ['awsPrivate', { $patch: 'delete' }, true],
  ])('decide whether a lone control plane takes pods: %s, %j', (name, taint, takesPods) => {
    const controlPlanes = taint ? [doc('KubeNodeConfig', { taints: { [ROLE]: taint } })] : [];
    const texts = textsOf(render({ platform: PLATFORMS[name], patches: { controlPlanes } }));

    expect(describeConfig(texts[CONTROL_PLANE])).toMatchObject({ takesPods });
  });
});

describe('changes under contract 1.14', () => {
  test('a moved endpoint leaves tokens their issuer and audience', () => {
    const moved = render({ endpoint: 'api.example.com', platform: withLive({ firstEndpoint: '192.0.2.1' }) });
    const config = textsOf(moved)[CONTROL_PLANE];
    const changes = fixedChanges(fixedSettings(plain[CONTROL_PLANE]), fixedSettings(config));

    expect(byKind(config).KubeServiceAccountConfig.issuer.issuerURL).toBe('https://192.0.2.1:6443');
    expect(changes.map(({ path }) => fixedName(config, path))).toEqual(['KubeClusterConfig.endpoint']);
    expect(classifyDiff(plain[CONTROL_PLANE], config).changesCredentials).toBe(false);
  });

  test.each([
    [{ issuer: { issuerURL: 'https://id.example.com' } }, ['issuer.issuerURL', 'accepted.audiences']],
    [{ accepted: { audiences: ['vault'] } }, ['accepted.audiences']],
    [{ accepted: { issuers: ['https://id.example.com'], audiences: ['https://192.0.2.1:6443', 'vault'] } }, []],
  ])('issuers and audiences may only be added to: %j', (body, refused) => {
    const config = patched(doc('KubeServiceAccountConfig', body));
    const changes = fixedChanges(fixedSettings(plain[CONTROL_PLANE]), fixedSettings(config));

    expect(classifyDiff(plain[CONTROL_PLANE], config).changesCredentials).toBe(false);
    expect(changes.map(({ path }) => fixedName(config, path).replace('KubeServiceAccountConfig.', ''))).toEqual(
      refused,
    );
  });

  test('other keys are a change of credentials, and none is shown', async () => {
    const other = textsOf(render({ secrets: await generateSecrets({ serviceAccountKey: 'p256' }) }));

    for (const name of [CONTROL_PLANE, WORKER]) {
      const { fields, classes } = classifyDiff(plain[name], other[name]);
      expect(Object.keys(classes)).toEqual(['credential']);
      expect(new Set(fields.flatMap(({ from, to }) => [from, to]))).toEqual(new Set([MASK]));
    }
  });

  test('a worker may accept a further CA', () => {
    const workers = [doc('KubeAPIServerCAConfig', { acceptedCAs: [pem(secrets.reveal().certs.etcd.crt)] })];
    const { fields, changesCredentials } = classifyDiff(
      plain[WORKER],
      textsOf(render({ patches: { workers } }))[WORKER],
    );

    expect([fields.length, changesCredentials]).toEqual([1, false]);
  });

  test('an image tag moves in its own document', () => {
    const { fields } = classifyDiff(
      plain[CONTROL_PLANE],
      withImageTags(plain[CONTROL_PLANE], { scheduler: 'v1.35.0' }),
    );

    expect(fields).toMatchObject([{ path: 'KubeSchedulerConfig.image', to: 'registry.k8s.io/kube-scheduler:v1.35.0' }]);
  });
});
