import { expect, test } from '@jest/globals';
import { Secret, readYaml } from '@taloskit/core';
import { checkConfig, generateSecrets, patchConfig } from '../index.js';
import { CONTROL_PLANE, errorOf, pool, render, secrets } from '../testing/clusters.js';

const pools = [pool(1, { controlPlanes: 1, workers: 2 }), pool(2, { workers: 1 })];
const renderWith = (scope, patch) => render({ pools, patches: { [scope]: [readYaml(patch, { file: 'p.yaml' })] } });
const document = (kind, fields) => `{apiVersion: v1alpha1, kind: ${kind}, ${fields}}`;

test.each([
  ['all', 'machine: {kubelet: {image: "kubelet:v1.20.0"}}', 'is Kubernetes 1.20'],
  ['all', 'machine: {kubelet: {image: "kubelet:latest"}}', 'no Kubernetes version'],
  ['all', 'machine: {kubelet: {extraArgs: {cert-dir: a}}}', 'is set by Talos'],
  ['all', 'machine: {files: [{path: /etc/a, op: create}]}', 'outside /var'],
  ['all', 'machine: {files: [{path: /var/a}]}', 'must be create, append or overwrite'],
  ['all', 'machine: {network: {kubespan: {enabled: false}}}', 'nothing else joins the zones'],
  ['all', 'machine: {registries: {mirrors: {a: null}}}', 'is empty'],
  ['all', 'cluster: {network: {podSubnets: [10.0.0.0/12]}}', "overlaps the nodes' own"],
  ['all', 'cluster: {network: {podSubnets: [10.16.0.0/16]}}', 'overlaps serviceSubnets'],
  ['all', 'cluster: {network: {serviceSubnets: [10.128.0.0/9]}}', 'wider than Kubernetes accepts'],
  ['all', document('NetworkDefaultActionConfig', 'ingress: block'), 'lock you out of TCP port 50000'],
  ['all', document('NetworkRuleConfig', 'name: a, portSelector: {ports: [1]}'), 'is incomplete'],
  ['all', document('TimeSyncConfig', 'ptp: {devices: [a]}'), 'cannot be used with ntp'],
  [
    'all',
    `${document('LinkConfig', 'name: a')}\n---\n${document('BondConfig', 'name: a')}`,
    'same name as LinkConfig/a',
  ],
  ['all', `machine: {time: {disabled: true}}\n---\n${document('TimeSyncConfig', 'enabled: true')}`, 'clashes with'],
  ['workers', document('HostnameConfig', 'hostname: same'), 'two nodes the same name'],
  ['workers', 'machine: {type: controlplane}', 'cannot be patched'],
  ['workers', 'machine: {nodeTaints: {a: NoSchedule}}', "use the pool's taints"],
  ['workers', 'machine: {nodeLabels: {node-role.kubernetes.io/a: ""}}', "use the pool's labels"],
  ['controlPlanes', 'cluster: {network: {podSubnets: [10.200.0.0/16]}}', 'differs between nodes'],
  ['controlPlanes', document('HostnameConfig', 'hostname: a_b'), 'is not a host name'],
  [
    'controlPlanes',
    'cluster: {apiServer: {admissionControl: [{name: PodSecurity, configuration: {exemptions: {namespaces: [kube-system]}}}]}}',
    '"kube-system" twice',
  ],
])('patches.%s with %s is refused at its line', (scope, patch, message) => {
  expect(errorOf(() => renderWith(scope, patch)).problems).toContainEqual(
    expect.objectContaining({ file: 'p.yaml', line: expect.any(Number), message: expect.stringContaining(message) }),
  );
});

test.each([
  ['machine: {sysctls: {net.ipv4.conf.all.rp_filter: 1}}', 'drops KubeSpan traffic'],
  ['machine: {files: [{path: /var/a, op: create, permissions: 644}]}', 'read as decimal'],
  ['machine: {install: {extraKernelArgs: [quiet]}}', 'has no effect'],
  ['cluster: {proxy: {disabled: true}}', 'leaves Flannel without services'],
])('%s gets one notice', (patch, message) => {
  expect(renderWith('all', patch).notices).toEqual([expect.stringContaining(message)]);
});

test.each([
  'machine: {files: [{path: /etc/cri/conf.d/20-customization.part, op: create, permissions: 0644}]}',
  'cluster: {proxy: {disabled: true}, network: {cni: {name: none}}}',
  `${document('NetworkDefaultActionConfig', 'ingress: block')}\n---\n${document('NetworkRuleConfig', 'name: a, portSelector: {ports: [6443, 50000-50001], protocol: tcp}')}`,
])('%s passes without a word', (patch) => {
  expect(renderWith('all', patch).notices).toEqual([]);
});

test('a key that does not match its certificate is refused without being shown', async () => {
  const { key } = (await generateSecrets({ serviceAccountKey: 'p256' })).reveal().certs.etcd;
  const bundle = secrets.reveal();
  const mixed = new Secret({ ...bundle, certs: { ...bundle.certs, etcd: { ...bundle.certs.etcd, key } } });

  const { message } = errorOf(() => render({ secrets: mixed }));

  expect(message).toContain('cluster.etcd.ca.key does not match its certificate');
  expect(message).not.toContain(key);
});

test('checkConfig judges a config made elsewhere', () => {
  const config = render().nodes[CONTROL_PLANE];

  expect(checkConfig(config, { talosVersion: 'v1.13.9' })).toEqual([]);
  expect(() => checkConfig(config, { talosVersion: 'v1.12.6' })).toThrow('RoutingRuleConfig needs Talos 1.13');
  expect(() => checkConfig(patchConfig(config, ['machine: {network: {hostname: a}}']))).toThrow('clashes with');
});
