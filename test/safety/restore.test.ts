// A restore takes etcd's revision back, past whatever still watches Kubernetes from the nodes that stayed up.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { etcdRestore, etcdSnapshot, healthReport } from '@taloskit/cluster';
import { connect } from '@taloskit/talos-apply';
import { crashAt } from '../support/crash.js';
import { controlPlane, deployed, specOf, until, worker } from '../support/rig.js';
import { barePod, configMap } from '../support/workloads.js';

const deaf = (rig) => rig.world.nodes().flatMap(({ name, deafWatchers }) => deafWatchers.map((it) => `${name} ${it}`));
const pod = (rig, name) => rig.objects('Pod').find(({ metadata }) => metadata.name === name);
const stoppedWorkers = (rig) => rig.records.stops.map(({ node }) => node).filter((name) => name.includes('worker'));

/** A cluster with CoreDNS and an operator on its workers, which has moved on since its snapshot. */
async function withSnapshot(zones) {
  const rig = await deployed(specOf(zones));
  const file = join(rig.directory, 'backup');
  rig.world.kube.createMissing([barePod('operator', worker(1))]);
  for (const name of rig.voters()) rig.world.kube.cordonAndDrain(name);
  for (const name of rig.voters()) rig.world.kube.uncordon(name);
  await etcdSnapshot(rig.spec, file, rig.options);
  rig.world.kube.createMissing([configMap('late')]);
  return { rig, file, restore: (options = {}) => etcdRestore(rig.spec, file, { ...rig.options, ...options }) };
}

/** The calls that talosctl would make. */
async function restoreByHand(rig, file) {
  const node = { name: controlPlane(1), role: 'control-plane', address: rig.world.node(controlPlane(1)).address };
  const fleet = connect({ talosconfig: (await rig.talosconfig()).reveal(), nodes: [node] });
  const api = fleet.talos(node);
  try {
    await api.reset({ graceful: false, reboot: true, wipe: ['EPHEMERAL'] });
    await until(async () => (await api.listFiles('/var/lib/etcd').catch(() => [])).length === 1);
    await api.etcdRecover(await readFile(file));
    await api.bootstrap({ recoverEtcd: true });
  } finally {
    fleet.close();
  }
}

function expectAllToHear(rig, name) {
  expect(deaf(rig)).toEqual([]);
  rig.world.kube.createMissing([barePod(name, worker(1))]);
  expect(pod(rig, name).status?.phase).toBe('Running');
}

test('after a restore from lost quorum every watcher hears, and no pod on a worker was stopped for it', async () => {
  const { rig, restore } = await withSnapshot([[3, 1]]);
  const { uid } = pod(rig, 'operator').metadata;
  for (const slot of [2, 3]) await rig.loseServer(controlPlane(slot));

  const { health } = await restore();

  expectAllToHear(rig, 'first');
  expect([health.healthy, rig.world.faults(), stoppedWorkers(rig)]).toEqual([true, [], []]);
  expect(pod(rig, 'operator')).toMatchObject({ metadata: { uid }, status: { phase: 'Running' } });
  await rig.expectConverged();
});

test("so too after a lone control plane's replacement, killed or not, and a second restore of one snapshot", async () => {
  const { rig, restore } = await withSnapshot([[1, 1]]);
  await rig.replace(controlPlane(1));
  expectAllToHear(rig, 'replaced');

  const replace = (options) => rig.replace(controlPlane(1), options);
  expect(await crashAt(rig, replace, (_, { operation }) => operation === 'EtcdRecover')).toBe(true);
  await rig.apply();
  expectAllToHear(rig, 'resumed');

  for (const round of ['once', 'twice']) {
    await rig.loseServer(controlPlane(1));
    await restore();
    expectAllToHear(rig, round);
  }
  expect(stoppedWorkers(rig)).toEqual([]);
  rig.expectNoHarm({ restores: 4 });
});

test('a worker that joined after the snapshot is rebooted into the cluster, also if the restore is killed', async () => {
  const { rig, restore } = await withSnapshot([[1, 1]]);
  rig.zone().workers.web.count = 2;
  await rig.apply();
  await rig.loseServer(controlPlane(1));
  await restore();
  expect(stoppedWorkers(rig)).toEqual([worker(2)]);

  await rig.loseServer(controlPlane(1));
  expect(await crashAt(rig, restore, (_, { operation }) => operation === 'Bootstrap')).toBe(true);
  await until(() => rig.world.clusters.length === 3 && rig.world.node(controlPlane(1)).ready);
  await expect(rig.health({ timeoutMs: 1 })).rejects.toThrow(/worker-2: it has not joined/);
  await rig.apply();

  expectAllToHear(rig, 'after');
  expect(stoppedWorkers(rig)).toEqual([worker(2), worker(2)]);
  await rig.expectConverged();
});

test("after Talos's own restore the survivors are deaf: health says so, watch holds their reboots, apply makes them", async () => {
  const { rig, file } = await withSnapshot([[1, 2]]);
  await restoreByHand(rig, file);
  await until(() => rig.world.clusters.length === 2 && rig.world.faults().every(({ kind }) => kind === 'deaf'));
  rig.world.kube.createMissing([{ ...barePod('new', worker(2)), metadata: ownedPod('new') }]);
  expect(pod(rig, 'new').status?.phase).not.toBe('Running');
  for (const watcher of ['kubelet', 'kube-proxy', 'flannel', 'coredns', 'operator'])
    expect(deaf(rig).join()).toContain(watcher);
  await expect(rig.health()).rejects.toThrow(/worker-1, .*worker-2: deaf/);

  await rig.setManifests(configMap('edit'));
  const held = await rig.apply({ disruptive: false, unattended: true });
  expect(held.changes.map(({ name }) => name)).toEqual(['default/edit']);
  expect(held.pending.map(({ name, impact }) => `${name} ${impact}`).sort()).toEqual([
    `${worker(1)} reboot`,
    `${worker(2)} reboot`,
  ]);
  expect(stoppedWorkers(rig)).toEqual([]);

  // Nothing would make the operator again, so its node waits for leave.
  const { notices, health } = await rig.apply();
  expect([stoppedWorkers(rig), health.healthy, pod(rig, 'new').status.phase]).toEqual([[worker(2)], false, 'Running']);
  expect(notices.join()).toMatch(/default\/operator.*--force-drain/);

  await rig.apply({ forceDrain: true });
  expectAllToHear(rig, 'after');
  expect([stoppedWorkers(rig), (await healthReport(rig.spec, rig.options)).healthy]).toEqual([
    [worker(2), worker(1)],
    true,
  ]);
  await rig.expectConverged();
});

function ownedPod(name) {
  const owner = { apiVersion: 'batch/v1', kind: 'Job', name, uid: name, controller: true };
  return { name, namespace: 'default', ownerReferences: [owner] };
}
