import { expect, test } from '@jest/globals';
import { Secret } from '@taloskit/core';
import * as talos from '@taloskit/talos-apply';
import { until } from '../support/rig.js';
import { configMap } from '../support/workloads.js';
import { IMPATIENT, machine, startMachines } from './machines.js';

async function running(...names) {
  const nodes = names.map((name) => machine(name, (_, cluster) => (cluster.allowSchedulingOnControlPlanes = true)));
  const rig = await startMachines(nodes);
  const fleet = rig.connect();
  await talos.bootstrap(fleet, rig.call);
  await talos.waitForHealth(fleet, rig.call);
  return { ...rig, nodes, fleet };
}

test('the steps, called one by one, configure, upgrade and shrink a cluster', async () => {
  const { fleet, nodes, call, world, records } = await running('cp-1', 'cp-2', 'cp-3', 'worker-1');
  const [first, , third, worker] = nodes;
  await talos.bootstrap(fleet, call);

  const { config } = machine('worker-1', (section) => (section.env = { GREETING: 'hello' }));
  await talos.applyConfig(fleet, worker, { config: new Secret(config), reboot: true }, call);
  expect(world.node('worker-1').activeConfig).toBe(config);

  await talos.upgradeTalos(fleet, first, 'ghcr.io/siderolabs/installer:v1.13.9', call);
  expect(world.node('cp-1').version).toBe('v1.13.9');

  await talos.upgradeComponent(fleet, first, { component: 'apiServer', tag: 'v1.33.1' }, call);
  expect(world.node('cp-1').activeConfig).toContain('kube-apiserver:v1.33.1');

  const { id } = (await talos.observeEtcd(fleet, call)).find(({ name }) => name === third.name);
  await talos.removeMember(fleet, id, call);
  expect(world.clusters.map(({ voters }) => voters.toSorted())).toEqual([['cp-1', 'cp-2']]);
  expect([records.reboots.map(({ node }) => node), records.quorumLosses]).toEqual([['worker-1', 'cp-1'], []]);
});

test('a step does not restart a control plane while another is down', async () => {
  const { connect, nodes, call, world, records } = await running('cp-1', 'cp-2', 'cp-3');
  world.crash('cp-3');
  const change = { config: new Secret(nodes[1].config), reboot: true };
  await expect(talos.applyConfig(connect(IMPATIENT), nodes[1], change, call)).rejects.toThrow(/cp-3 is down/);
  expect([records.applies, records.reboots]).toEqual([[], []]);
});

test('a restore is refused while etcd has quorum, and otherwise brings back the state of its snapshot', async () => {
  const { fleet, call, world, nodes } = await running('cp-1', 'cp-2');
  world.kube.createMissing([configMap('early')]);
  const snapshot = await talos.etcdSnapshot(fleet, call);
  world.kube.createMissing([configMap('late')]);
  await expect(talos.restoreEtcd(fleet, snapshot, call)).rejects.toThrow(/has quorum/);
  await fleet.talos(nodes[1]).reset({ graceful: false, reboot: true, wipe: ['EPHEMERAL'] }, call);
  await until(() => !world.clusters[0].leader);

  await talos.restoreEtcd(fleet, snapshot, call);

  const names = world.kube.list('ConfigMap').map(({ metadata }) => metadata.name);
  expect(['early', 'late'].filter((name) => names.includes(name))).toEqual(['early']);
});

test('a snapshot can be taken while etcd has a space alarm', async () => {
  const { fleet, call, world } = await running('cp-1');
  world.node('cp-1').setEtcdAlarm('NOSPACE');
  expect((await talos.etcdSnapshot(fleet, call)).length % 512).toBe(32);
});
