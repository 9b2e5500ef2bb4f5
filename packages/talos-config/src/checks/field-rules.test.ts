import { expect, test } from '@jest/globals';
import { readYaml } from '@taloskit/core';
import { checkConfig } from '../index.js';
import { errorOf, render } from '../testing/clusters.js';
import { ACCEPTED, BY_RELEASE, REFUSED, configWith } from '../testing/document-cases.js';

function faultsOf(config, minor = 14, options = {}) {
  try {
    checkConfig(config, { talosVersion: `v1.${minor}.0`, ...options });
    return [];
  } catch (error) {
    return error.problems.map(({ path, message }) => `${path} ${message}`);
  }
}

test.each(ACCEPTED)('a good $kind passes', ({ config }) => {
  expect(faultsOf(config)).toEqual([]);
});

test.each(REFUSED)('a $kind is refused for its $path', ({ config, path }) => {
  expect(faultsOf(config)).toContainEqual(expect.stringContaining(`${path} `));
});

test.each(BY_RELEASE)('Talos 1.$refuses refuses a $kind that 1.$accepts accepts', ({ config, refuses, accepts }) => {
  expect(faultsOf(config, refuses)).not.toEqual([]);
  expect(faultsOf(config, accepts)).toEqual([]);
  expect(() => checkConfig(config)).not.toThrow();
});

test.each(
  `AdmissionControl AggregatorCA APIServer AuditPolicy Authentication Authorizer ControllerManager CoreDNS
  EtcdEncryption FlannelCNI Proxy Scheduler ServiceAccount TalosAPIAccess`.split(/\s+/),
)('a Kube%sConfig is for control planes', (name) => {
  const faultsOn = (role) => faultsOf(configWith([[`Kube${name}Config`, '']], role)).join();

  expect(faultsOn('worker')).toContain(`Kube${name}Config is for control planes only`);
  expect(faultsOn('controlplane')).not.toContain('for control planes');
});

test.each([
  ['clashes with', ['machine', 'kubelet: {}'], ['KubeCredentialProviderConfig', '']],
  ['clashes with', ['cluster', 'allowSchedulingOnControlPlanes: false'], ['KubeNodeConfig', '']],
  ['same name', ['VethConfig', 'name: a, peer: {name: b}'], ['LinkConfig', 'name: b']],
  ['same name', ['Layer2VIPConfig', 'name: "::1", link: a'], ['HCloudVIPConfig', 'name: "::1", link: a, apiToken: b']],
])('"%s" is said of %j beside %j, and of neither alone', (message, ...parts) => {
  expect(faultsOf(configWith(parts))).toEqual([expect.stringContaining(message)]);
  expect(parts.flatMap((part) => faultsOf(configWith([part])))).toEqual([]);
});

test('rules judge the merged document, and blame the patch that broke it', () => {
  const volume = (fields, file) =>
    readYaml(`apiVersion: v1alpha1\nkind: UserVolumeConfig\nname: a\n${fields}`, { file });
  const all = [
    volume('filesystem: {type: ext4}', 'first.yaml'),
    volume('provisioning: {diskSelector: {match: "true"}, maxSize: 1GB}', 'second.yaml'),
  ];
  const workers = [volume('provisioning:\n  diskSelector: {match: "true"}\n  minSize: 2GB', 'third.yaml')];

  expect(render({ patches: { all } }).notices).toEqual([]);
  expect(errorOf(() => render({ patches: { all, workers } })).problems).toMatchObject([
    { file: 'third.yaml', line: 6, path: 'UserVolumeConfig/a.provisioning.minSize' },
  ]);
});

test('allowUnknown lifts the rules of a path or kind, for what a newer Talos allows', () => {
  const all = [{ apiVersion: 'v1alpha1', kind: 'VolumeConfig', name: 'NEWER' }];
  const allowing = (name) => () => render({ patches: { all }, allowUnknown: [name] });

  expect(allowing('VolumeConfig.name')).not.toThrow();
  expect(allowing('VolumeConfig')).not.toThrow();
  expect(allowing('VolumeConfig.mount')).toThrow('must be one of STATE');
});

test('a selector may call only the methods that Talos has', () => {
  const faultsFor = (match) =>
    faultsOf(configWith([['VolumeConfig', `name: EPHEMERAL, provisioning: {diskSelector: {match: "${match}"}}`]]));

  expect(faultsFor("disk.symlinks.exists(it, it.startsWith('/dev') && it.size() > 9)")).toEqual([]);
  expect(faultsFor("disk.model.startswith('QEMU')")).toEqual([expect.stringContaining('calls "startswith"')]);
  expect(faultsFor("disk.model.lowerAscii() == 'qemu'")).toEqual([expect.stringContaining('calls "lowerAscii"')]);
});

test('an expression that nests without end is refused, not a crash', () => {
  const config = configWith([['OOMConfig', `triggerExpression: "${'('.repeat(50_000)}"`]]);

  expect(faultsOf(config)).toEqual([expect.stringContaining('nested too deeply')]);
});
