import { describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { describeConfig, diffConfigs, generateSecrets, patchConfig, withImageTags } from '../index.js';
import { CONTROL_PLANE, WORKER, documentsOf, render, textsOf } from '../testing/clusters.js';

const { [CONTROL_PLANE]: base, [WORKER]: worker } = textsOf(render());
const patched = (patch) => patchConfig(base, [patch], { allowUnknown: ['warp', 'WarpConfig'] }).reveal();
const document = (kind, fields) => `{apiVersion: v1alpha1, kind: ${kind}, ${fields}}`;

describe('diffConfigs', () => {
  test('one changed field is one change, with its path and both values', () => {
    expect(diffConfigs(base, patched('machine: {features: {kubePrism: {port: 7446}}}'))).toEqual({
      fields: [{ path: 'machine.features.kubePrism.port', from: '7445', to: '7446' }],
      needsReboot: false,
      renames: false,
      changesCredentials: false,
    });
  });

  test.each([
    ['machine: {sysctls: {vm.swappiness: 10}}', 'machine.sysctls.vm.swappiness', '10'],
    ['machine: {kubelet: {extraArgs: {max-pods: 150}}}', 'machine.kubelet.extraArgs.max-pods', '150'],
    ['machine: {certSANs: [a.example]}', 'machine.certSANs', '[192.0.2.1, a.example]'],
    [
      'machine: {kubelet: {image: "r.example:5000/kubelet:v1.34.2"}}',
      'machine.kubelet.image',
      'r.example:5000/kubelet:v1.34.2',
    ],
    [
      'cluster: {etcd: {extraArgs: {quota-backend-bytes: 8589934592}}}',
      'cluster.etcd.extraArgs.quota-backend-bytes',
      '8589934592',
    ],
    [
      'cluster: {apiServer: {extraArgs: {feature-gates: A=true}}}',
      'cluster.apiServer.extraArgs.feature-gates',
      'A=true',
    ],
    ['cluster: {apiServer: {extraArgs: {anonymous-auth: true}}}', 'cluster.apiServer.extraArgs.anonymous-auth', 'true'],
    [
      'cluster: {network: {cni: {flannel: {extraArgs: [--iface=eth1]}}}}',
      'cluster.network.cni.flannel.extraArgs',
      '[--iface=eth1]',
    ],
    ['machine: {nodeAnnotations: {example.com/rack: r7}}', 'machine.nodeAnnotations.example.com/rack', 'r7'],
    [
      'cluster: {extraManifests: ["https://github.com/a/b", "https://c/d"]}',
      'cluster.extraManifests',
      '[https://github.com/a/b, https://c/(secret)]',
    ],
    [document('LinkConfig', 'name: eth1, mtu: 1400'), 'LinkConfig/eth1.mtu', '1400'],
  ])('%s is shown', (patch, path, to) => {
    expect(diffConfigs(base, patched(patch)).fields).toContainEqual(expect.objectContaining({ path, to }));
  });

  test.each([
    'machine: {token: PLANTED}',
    'machine: {env: {A: PLANTED}}',
    'machine: {nodeAnnotations: {a/token: PLANTED}}',
    'machine: {registries: {mirrors: {a: {endpoints: ["https://a/v2/PLANTED"]}}}}',
    'machine: {install: {extraKernelArgs: ["talos.config=https://a/PLANTED"]}}',
    'cluster: {extraManifests: ["https://gist.githubusercontent.com/a/PLANTED/raw/b.yaml"]}',
    'cluster: {apiServer: {extraArgs: {oidc-issuer-url: "https://u:PLANTED@a"}}}',
    document('KmsgLogConfig', 'name: a, url: "tcp://a/PLANTED"'),
    'machine: {files: [{content: PLANTED, path: /var/a}]}',
    'machine: {pods: [{PLANTED: {a: PLANTED}}]}',
    'machine: {registries: {config: {a: {auth: {password: PLANTED}}}}}',
    'machine: {registries: {mirrors: {a: {endpoints: ["https://u:PLANTED@a"]}}}}',
    'machine: {kubelet: {credentialProviderConfig: {a: PLANTED}}}',
    'machine: {install: {extraKernelArgs: [talos.config.oauth.client_secret=PLANTED]}}',
    'machine: {network: {interfaces: [{interface: wg0, wireguard: {privateKey: PLANTED}}]}}',
    'machine: {warp: {PLANTED: PLANTED}}',
    'cluster: {inlineManifests: [{name: a, contents: PLANTED}]}',
    'cluster: {extraManifests: ["https://a/b?signature=PLANTED"], extraManifestHeaders: {a: PLANTED}}',
    'cluster: {apiServer: {extraArgs: {oidc-client-secret: PLANTED}, env: {A: PLANTED}}}',
    'cluster: {scheduler: {config: {a: [{b: PLANTED}]}}}',
    document('ExtensionServiceConfig', 'name: a, environment: [A=PLANTED], configFiles: [{content: PLANTED}]'),
    document('SideroLinkConfig', 'apiUrl: "https://a/PLANTED"'),
    document('WarpConfig', 'a: PLANTED'),
    'machine: {kubelet: {extraArgs: {provider-id: PLANTED}}}',
  ])('%s is masked, added or removed', (patch) => {
    for (const { fields } of [diffConfigs(base, patched(patch)), diffConfigs(patched(patch), base)]) {
      expect(JSON.stringify(fields)).toContain('(secret)');
      expect(JSON.stringify(fields)).not.toContain('PLANTED');
    }
  });

  test("another bundle's config changes credentials, and shows none", async () => {
    const other = render({ secrets: await generateSecrets({ serviceAccountKey: 'p256' }) }).nodes[
      CONTROL_PLANE
    ].reveal();
    const { fields, changesCredentials } = diffConfigs(base, other);

    expect(changesCredentials).toBe(true);
    expect(new Set(fields.flatMap(({ from, to }) => [from, to]))).toEqual(new Set(['(secret)']));
  });

  test.each([
    ['machine: {env: {A: b}}', { needsReboot: true }],
    ['machine: {features: {diskQuotaSupport: false}}', { needsReboot: true }],
    ['machine: {type: worker}', { needsReboot: true, changesCredentials: true }],
    ['cluster: {secretboxEncryptionSecret: a}', { changesCredentials: true }],
    [document('HostnameConfig', 'hostname: other'), { renames: true }],
    [document('HostnameConfig', '$patch: delete'), { renames: true }],
    ['machine: {kubelet: {extraArgs: {hostname-override: other}}}', { renames: true }],
    [`machine: {network: {hostname: ${CONTROL_PLANE}}}\n---\n${document('HostnameConfig', '$patch: delete')}`, {}],
    ['machine: {certSANs: [a], nodeLabels: {a: b}}', {}],
  ])('%s has the impact %j', (patch, impact) => {
    expect(diffConfigs(base, patched(patch))).toMatchObject({
      needsReboot: false,
      renames: false,
      changesCredentials: false,
      ...impact,
    });
  });

  test.each([
    { indent: 1 },
    { indent: 4 },
    { indentSeq: false },
    { collectionStyle: 'flow' },
    { sortMapEntries: true },
  ])('the same data written with %j is no change', (style) => {
    const rewritten = documentsOf(base)
      .reverse()
      .map((each) => stringify(each, style))
      .join('---\n');

    expect(diffConfigs(`# edited\n${rewritten}`, base).fields).toEqual([]);
  });

  test('an alias may reach across sections', () => {
    const text = (anchor, alias) =>
      `version: v1alpha1\nmachine:\n  certSANs: ${anchor} [a]\ncluster:\n  extraManifests: ${alias}\n`;

    expect(diffConfigs(text('&x', '*x'), text('', '[a]')).fields).toEqual([]);
  });

  test('an item put at the front of a list is the only change', () => {
    const files = (...paths) => patched({ machine: { files: paths.map((path) => ({ path })) } });

    expect(
      diffConfigs(files('b', 'c'), files('a', 'b', 'c')).fields.every(({ path }) =>
        path.startsWith('machine.files[0]'),
      ),
    ).toBe(true);
  });
});

test('describeConfig reads what operations depend on', () => {
  expect(describeConfig(worker)).toEqual({
    role: 'worker',
    hostname: WORKER,
    cni: 'flannel',
    proxyDisabled: false,
    coreDnsDisabled: false,
    installer: 'factory.talos.dev/hcloud-installer/abc:v1.12.6',
    images: { kubelet: 'ghcr.io/siderolabs/kubelet:v1.34.1' },
  });
  expect(
    describeConfig(
      patched('cluster: {network: {cni: {name: none}}, proxy: {disabled: true}, coreDNS: {disabled: true}}'),
    ),
  ).toMatchObject({
    role: 'control-plane',
    cni: 'none',
    proxyDisabled: true,
    coreDnsDisabled: true,
  });
});

describe('withImageTags', () => {
  const all = (tag) => ({ apiServer: tag, controllerManager: tag, scheduler: tag, proxy: tag, kubelet: tag });

  test('it gives the bytes that rendering that version gives', () => {
    const newer = textsOf(render({ kubernetes: { version: 'v1.35.0' } }));

    expect([base, worker].map((config) => withImageTags(config, all('v1.35.0')))).toEqual([
      newer[CONTROL_PLANE],
      newer[WORKER],
    ]);
  });

  test('the registry stays, a digest goes with its tag, and unknown fields survive', () => {
    const config = (image) => patched({ machine: { kubelet: { image }, warp: { a: [1] } } });
    const pinned = config('r.example:5000/kubelet:v1.34.1@sha256:abc');

    expect(withImageTags(pinned, { kubelet: 'v1.34.1' })).toBe(pinned);
    expect(withImageTags(pinned, { kubelet: 'v1.35.0' })).toBe(config('r.example:5000/kubelet:v1.35.0'));
  });
});
