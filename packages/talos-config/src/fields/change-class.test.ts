import { expect, test } from '@jest/globals';
import { classifyDiff, fixedChanges, fixedSettings, patchConfig } from '../index.js';
import { CONTROL_PLANE, WORKER, render, textsOf } from '../testing/clusters.js';
import { KIND_NAMES, MAIN, fieldsOfKind } from './table.js';

const { [CONTROL_PLANE]: controlPlane, [WORKER]: worker } = textsOf(render());
const patched = (config, ...patches) => patchConfig(config, patches, { allowUnknown: ['warp', 'WarpConfig'] }).reveal();
const document = (kind, fields) => `{apiVersion: v1alpha1, kind: ${kind}, ${fields}}`;
const classesOf = (from, to) => Object.keys(classifyDiff(from, to).classes).sort();

/** Every field that holds a value, with its own class or its nearest parent's. */
function leaves(field, path, inherited) {
  const change = field.change ?? inherited;
  if (field.item) return leaves(field.item, path, change);
  const members = Object.entries(field.fields ?? {});
  if (members.length === 0) return [{ path, change }];
  return members.flatMap(([key, member]) => leaves(member, path ? `${path}.${key}` : key, change));
}
const everyField = [MAIN, ...KIND_NAMES].flatMap((kind) => leaves(fieldsOfKind(kind), kind));

test('every field of every kind has a class', () => {
  expect(everyField.length).toBeGreaterThan(500);
  expect(everyField.filter(({ change }) => !change).map(({ path }) => path)).toEqual([]);
});

test.each(everyField.filter(({ change }) => change === 'fixed').map(({ path }) => path))(
  'a new value of %s is a change of the fixed settings',
  (path) => {
    const [first, ...keys] = path.split('.');
    const samples = [
      [/Port$|MaskSize/, 25],
      [/Subnets$/, ['172.24.0.0/16']],
      [/endpoint$/, 'https://other.example:6443'],
      [/./, 'other'],
    ];
    const body = keys.reduceRight((value, key) => ({ [key]: value }), samples.find(([name]) => name.test(path))[1]);
    const before = { version: 'v1alpha1', machine: { type: 'controlplane' } };
    const config = (...documents) => fixedSettings(documents.map((it) => JSON.stringify(it)).join('\n---\n'));
    const after =
      first === 'cluster'
        ? config({ ...before, cluster: body })
        : config(before, { apiVersion: 'v1alpha1', kind: first, ...body });

    expect(fixedChanges(fixedSettings(controlPlane), after).filter(({ to }) => /25|172|other/.test(to))).not.toEqual(
      [],
    );
  },
);

// From CanApplyImmediate in Talos 1.13, which refuses any other change to the main document without a reboot.
const APPLIED_AT_ONCE = `debug cluster ca acceptedCAs time certSANs install network sysfs sysctls logging controlPlane
  kubelet kernel registries pods seccompProfiles nodeAnnotations nodeLabels nodeTaints features.kubernetesTalosAPIAccess
  features.kubePrism features.hostDNS features.imageCache features.nodeAddressSortAlgorithm`.split(/\s+/);

test('no field that Talos refuses on a running node is sent without a reboot', () => {
  const refused = leaves(fieldsOfKind(MAIN), MAIN).filter(
    ({ path }) => !APPLIED_AT_ONCE.some((name) => `${path.replace(/^machine\./, '')}.`.startsWith(`${name}.`)),
  );
  const classes = refused.map(({ change }) => (typeof change === 'function' ? change([], []) : change));

  expect([...new Set(classes)].sort()).toEqual(['credential', 'new-node', 'reboot']);
});

const KEY = '{slot: 0, nodeID: {}}';
const encrypted = (...keys) => `machine: {systemDiskEncryption: {ephemeral: {provider: luks2, keys: [${keys}]}}}`;

test.each([
  ['machine: {sysctls: {a: b}, nodeLabels: {a: b}, certSANs: [a], nodeTaints: {a: NoSchedule}}', 'live'],
  ['machine: {kernel: {modules: [{name: a, parameters: [b]}]}}', 'live'],
  ['machine: {registries: {mirrors: {a: {endpoints: ["https://a"]}}}}', 'live'],
  ['machine: {nodeTaints: {a: "b:NoExecute"}}', 'eviction'],
  ['machine: {kubelet: {extraArgs: {max-pods: 1}}}', 'restart'],
  ['cluster: {proxy: {disabled: true}}', 'restart'],
  ['cluster: {apiServer: {extraArgs: {v: 2}}}', 'api-restart'],
  ['cluster: {scheduler: {extraArgs: {v: 2}}}', 'api-restart'],
  ['cluster: {network: {cni: {name: none}}}', 'restart'],
  ['machine: {network: {nameservers: [192.0.2.53]}}', 'risky'],
  ['machine: {sysctls: {net.ipv4.ip_forward: 0}}', 'risky'],
  ['machine: {features: {kubernetesTalosAPIAccess: {enabled: true}}}', 'risky'],
  ['cluster: {etcd: {extraArgs: {quota-backend-bytes: 1}}}', 'reboot'],
  ['machine: {registries: {config: {a: {auth: {password: b}}}}}', 'reboot'],
  ['machine: {time: {warp: 1}}', 'reboot'],
  [document('WarpConfig', 'a: 1'), 'reboot'],
  [document('NetworkDefaultActionConfig', 'ingress: block'), 'network'],
  [document('UserVolumeConfig', `name: a, encryption: {provider: luks2, keys: [${KEY}]}`), 'risky'],
  [encrypted(KEY), 'new-node'],
  ['cluster: {network: {dnsDomain: a}}', 'fixed'],
  ['cluster: {apiServer: {extraArgs: {service-account-issuer: "https://a"}}}', 'fixed'],
  ['cluster: {token: a}', 'credential'],
])('%s is of the class %s', (patch, expected) => {
  expect(classesOf(controlPlane, patched(controlPlane, patch))).toEqual([expected]);
});

test('a worker ignores the settings of the control plane', () => {
  const patch = 'cluster: {apiServer: {extraArgs: {v: 2}}, proxy: {disabled: true}, network: {cni: {name: none}}}';

  expect(classesOf(worker, patched(worker, patch))).toEqual(['live']);
});

test('the encryption of a volume that exists needs a new node, but its keys change while one stays', () => {
  const other = '{slot: 1, static: {passphrase: a}}';
  const withKeys = (...keys) => patched(worker, encrypted(...keys));
  const volume = (kind, more = '') => patched(worker, document(kind, `name: EPHEMERAL${more}`));
  const luks = `, encryption: {provider: luks2, keys: [${KEY}]}`;

  expect(classesOf(withKeys(KEY), withKeys(KEY, other))).toEqual(['reboot']);
  expect(classesOf(withKeys(KEY), withKeys(other))).toEqual(['new-node']);
  expect(classesOf(withKeys(KEY), worker)).toEqual(['new-node']);
  expect(classesOf(worker, volume('VolumeConfig', luks))).toContain('new-node');
  expect(classesOf(volume('UserVolumeConfig'), volume('UserVolumeConfig', luks))).toEqual(['new-node']);
  expect(classesOf(withKeys(KEY), volume('VolumeConfig', luks))).toEqual(['live', 'reboot']);
  expect(classesOf(withKeys(other), volume('VolumeConfig', luks))).toContain('new-node');
});

test('a default that is spelt out, one more audience, or Flannel turned off changes no fixed setting', () => {
  const changed = (patch) => fixedChanges(fixedSettings(controlPlane), fixedSettings(patched(controlPlane, patch)));
  const audiences = (value) => changed(`cluster: {apiServer: {extraArgs: {api-audiences: "${value}"}}}`);

  expect(changed('cluster: {network: {cni: {name: flannel}}, controlPlane: {localAPIServerPort: 6443}}')).toEqual([]);
  expect(changed('cluster: {network: {cni: {name: none}}}')).toEqual([]);
  expect(audiences('https://192.0.2.1:6443,vault')).toEqual([]);
  expect(audiences('vault')).toMatchObject([{ to: 'vault', movesEndpoint: true }]);
});

test('the digest that clusters keep follows the fixed settings, and nothing else', () => {
  const digestOf = (patch, options = {}) => render({ patches: { all: [patch] }, ...options }).fixedDigest;
  const others = [
    'cluster: {clusterName: other}',
    'cluster: {controlPlane: {endpoint: "https://other.example:6443"}}',
    'cluster: {network: {podSubnets: [172.24.0.0/16]}}',
    'cluster: {network: {serviceSubnets: [172.24.0.0/16]}}',
    'cluster: {network: {dnsDomain: other}}',
    'cluster: {network: {cni: {name: none}}}',
  ];
  // Live clusters carry this value. Never edit it.
  const kept = 'b530c344f62c24ca';

  expect(digestOf('cluster: {network: {cni: {name: flannel}}}', { endpoint: 'moved.example' })).toBe(kept);
  expect(digestOf('machine: {sysctls: {a: b}}')).toBe(kept);
  expect(new Set([kept, ...others.map((patch) => digestOf(patch))]).size).toBe(others.length + 1);
});
