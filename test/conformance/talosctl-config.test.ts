import { expect, test } from '@jest/globals';
import { diffConfigs, formatSecrets, patchConfig, poolConfig } from '@taloskit/talos-config';
import {
  PLATFORMS,
  WORKER,
  CONTROL_PLANE,
  documentsOf,
  pool,
  render,
  secrets,
} from '../../packages/talos-config/src/testing/clusters.js';
import { BY_RELEASE } from '../../packages/talos-config/src/testing/document-cases.js';
import { describeWithJudges } from '../support/judges.js';
import { talosctlWorkspace } from './support/talosctl-workspace.js';

describeWithJudges(['talosctl'], 'machine configs, judged by talosctl', () => {
  const talosctl = talosctlWorkspace();
  const onTalos12 = { talos: { version: 'v1.12.6' }, allowPodMetadataAccess: true };
  const contracts = ['1.8', '1.9', '1.10', '1.11', '1.12'];

  test.each(contracts.flatMap((contract) => ['control-plane', 'worker'].map((role) => [contract, role])))(
    'the base config of contract %s for a %s equals gen config',
    async (contract, role) => {
      const installer = 'registry.example/installer:v1.12.6';
      const theirs = await talosctl.run(
        ...['gen', 'config', 'demo', 'https://api.example.com:6443', '--output', '-'],
        ...['--with-secrets', talosctl.file(formatSecrets(secrets).reveal()), '--output-types', role.replace('-', '')],
        ...['--talos-version', `v${contract}`, '--kubernetes-version', '1.31.4', '--install-image', installer],
        ...['--with-docs=false', '--with-examples=false'],
      );

      const ours = poolConfig({
        secrets,
        role,
        cluster: 'demo',
        endpoint: 'api.example.com',
        talos: { version: '1.12.6', contract },
        kubernetes: { version: '1.31.4' },
        platform: { installDisk: '/dev/sda', installer },
      });

      expect(documentsOf(ours)).toEqual(documentsOf(theirs.stdout).filter(Boolean));
      expect(diffConfigs(theirs.stdout, ours.reveal()).fields).toEqual([]);
    },
  );

  const settings = {
    labels: { 'node-role.kubernetes.io/edge': '', tier: '1' },
    taints: [
      { key: 'dedicated', value: 'web', effect: 'NoSchedule' },
      { key: 'spot', effect: 'PreferNoSchedule' },
    ],
  };

  test.each(Object.keys(PLATFORMS).flatMap((name) => ['1.11', '1.12'].map((contract) => [name, contract])))(
    'every config for %s on contract %s passes strict validation',
    async (name, contract) => {
      const pools = [
        pool(1, { controlPlanes: 1, workers: 1, web: settings, control: settings }),
        pool(2, { workers: 1 }),
      ];
      const { nodes } = render({
        ...onTalos12,
        talos: { version: 'v1.12.6', contract },
        pools,
        platform: PLATFORMS[name],
      });

      const verdicts = await Promise.all(Object.values(nodes).map((config) => talosctl.validate(config.reveal())));

      expect(verdicts).toMatchObject(Array(3).fill({ ok: true, stderr: '' }));
    },
  );

  test('our settings take the newer form where a patch does, and stay valid', async () => {
    const all = [
      { apiVersion: 'v1alpha1', kind: 'ResolverConfig', nameservers: [{ address: '9.9.9.9' }] },
      { apiVersion: 'v1alpha1', kind: 'TimeSyncConfig', ntp: { servers: ['ntp.example.org'] } },
    ];
    const { nodes } = render({ ...onTalos12, patches: { all } });

    expect(await talosctl.validate(nodes[WORKER].reveal())).toMatchObject({ ok: true, stderr: '' });
  });

  test.each([
    [WORKER, 'machine: {network: {hostname: other}}'],
    [WORKER, 'machine: {features: {stableHostname: true}}'],
    [WORKER, '{apiVersion: v1alpha1, kind: HostnameConfig, auto: stable}'],
    [WORKER, 'cluster: {etcd: {extraArgs: {a: b}}}'],
    [WORKER, 'cluster: {discovery: {enabled: false}}'],
    [WORKER, 'machine: {network: {kubespan: {mtu: 1200}}}'],
    [WORKER, 'machine: {network: {interfaces: [{interface: eth0, vip: {ip: 10.1.11.5}}]}}'],
    [WORKER, 'machine: {network: {interfaces: [{dhcp: true}]}}'],
    [WORKER, 'machine: {network: {interfaces: [{interface: eth0, routes: [{network: nowhere}]}]}}'],
    [WORKER, 'machine: {kubelet: {extraConfig: {port: 1}}}'],
    [WORKER, 'machine: {kubelet: {nodeIP: {validSubnets: [10.0.0/8]}}}'],
    [WORKER, 'machine: {nodeLabels: {a: "b c"}}'],
    [WORKER, 'machine: {features: {kubernetesTalosAPIAccess: {enabled: true}}}'],
    [WORKER, '{apiVersion: v1alpha1, kind: LinkConfig, mtu: 1400}'],
    [WORKER, 'persist: false'],
    [CONTROL_PLANE, 'machine: {nodeTaints: {a: b}}'],
    [CONTROL_PLANE, 'cluster: {network: {cni: {name: cilium}}}'],
    [CONTROL_PLANE, 'cluster: {inlineManifests: [{name: a, contents: b}, {name: a, contents: c}]}'],
  ])('we and talosctl both refuse %s with %s', async (node, patch) => {
    const merged = patchConfig(render(onTalos12).nodes[node], [patch]);

    expect((await talosctl.validate(merged.reveal())).ok).toBe(false);
    expect(() =>
      render({ ...onTalos12, patches: { [node === WORKER ? 'workers' : 'controlPlanes']: [patch] } }),
    ).toThrow(/patches\.\w+\[0\]:1/);
  });

  test.each(BY_RELEASE.filter(({ refuses, accepts }) => [refuses, accepts].includes(12)))(
    'talosctl 1.12 agrees that 1.$refuses refuses a $kind that 1.$accepts accepts',
    async ({ config, accepts }) => {
      expect((await talosctl.validate(config)).ok).toBe(accepts === 12);
    },
  );
});
