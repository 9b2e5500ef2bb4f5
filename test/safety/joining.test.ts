import { expect, test } from '@jest/globals';
import { controlPlane, deployed, specOf } from '../support/rig.js';

const limits = { nodeMs: 90_000 };
const failedWalks = (rig) => rig.records.promotions.filter(({ outcome }) => outcome !== 'promoted');
const rebooted = (rig) => rig.records.reboots.map(({ node }) => node);
const liveEdit = { machine: { sysctls: { 'vm.swappiness': '1' } } };

/** As 0.1 left it: etcd listens only on the zone's subnet, and the config does not mention that. */
async function deployedBy01(controlPlanes) {
  const patches = { controlPlanes: [{ cluster: { etcd: { listenSubnets: ['10.1.11.0/24'] } } }] };
  const rig = await deployed({ ...specOf([[controlPlanes, 0]]), patches }, { limits });
  delete rig.spec.patches;
  for (const node of rig.world.nodes()) node.editConfig((text) => text.replace(/^ +listenSubnets:\n.*\n/m, ''));
  return rig;
}

test('nine control planes in three zones all get their vote, from the highest address down', async () => {
  const rig = await deployed(specOf(Array(3).fill([3, 0])), { limits });

  expect(rig.records.bootstraps).toMatchObject([{ node: controlPlane(3, 3) }]);
  expect([rig.voters().length, failedWalks(rig)]).toEqual([9, []]);
  // Seven others without an etcd, at 45 s each, and the learner's own start.
  expect(Math.max(...rig.records.promotions.map(({ seconds }) => seconds))).toBeLessThanOrEqual(7 * 45 + 6);
});

test("0.1's three control planes take other edits without a reboot, grow to nine, and are rebooted last", async () => {
  const rig = await deployedBy01(3);
  const old = [1, 2, 3].map((slot) => controlPlane(slot));
  const reboots = old.map((name) => ({ name, kind: 'etcd settings', impact: ['reboot'] }));
  expect((await rig.plan()).changes).toMatchObject(reboots);

  rig.spec.patches = { all: [liveEdit] };
  const { changes, pending } = await rig.apply({ disruptive: false, waitForNodes: false, unattended: true });
  expect([changes.map(({ name }) => name), rebooted(rig)]).toEqual([old, []]);
  expect(pending).toMatchObject(reboots);

  rig.zone().controlPlanes.count = 9;
  await rig.apply();

  expect([failedWalks(rig), rebooted(rig)]).toEqual([[], old]);
  expect(rig.records.reboots[0].at).toBeGreaterThan(rig.records.promotions.at(-1).at);
  await rig.expectConverged();
  rig.expectNoHarm();
});

test("0.1's two control planes, and its lone one, are rebooted only for an edit that needs it", async () => {
  const rig = await deployedBy01(2);
  rig.spec.patches = { all: [liveEdit] };
  expect((await rig.apply()).notices).toContainEqual(expect.stringContaining('does not listen on KubeSpan'));
  rig.zone().controlPlanes.count = 1;
  await rig.apply();
  expect(rebooted(rig)).toEqual([]);
  await rig.expectConverged();

  const node = rig.world.node(controlPlane(1));
  const extraArgs = { 'quota-backend-bytes': '4294967296' };
  rig.spec.patches.controlPlanes = [{ cluster: { etcd: { extraArgs } } }];
  await rig.apply();
  expect(node.etcdArguments).toEqual(extraArgs);
  expect(node.activeConfig).toContain('fd00::/8');

  const auth = { username: 'puller', password: 'hunter2' };
  rig.spec.patches.all.push({ machine: { registries: { config: { 'registry.example.com': { auth } } } } });
  await rig.apply();
  expect(node.registryUser('registry.example.com')).toBe('puller');
  expect(rebooted(rig)).toEqual([node.name, node.name]);
});

test('a learner that lost power, which Talos never promotes, is wiped and joins again', async () => {
  const patches = { all: [{ cluster: { allowSchedulingOnControlPlanes: true } }] };
  const rig = await deployed({ ...specOf([[1, 0]]), patches }, { limits });
  const learner = controlPlane(2);
  // The world tells of nothing as it happens, so its timers are watched.
  const { clock } = rig.sandbox;
  const after = clock.after.bind(clock);
  clock.after = (seconds, call) =>
    after(seconds, () => {
      call();
      if (!rig.world.clusters[0].learners.includes(learner) || rig.records.stops.length > 0) return;
      rig.world.crash(learner);
      rig.world.revive(learner);
    });
  rig.zone().controlPlanes.count = 2;

  await expect(rig.apply({ disruptive: false })).rejects.toThrow('Talos has given up');
  // It takes pods, which may have written to its disk since.
  await expect(rig.apply()).rejects.toThrow('Talos has given up');
  expect(rig.records.stops).toMatchObject([{ kind: 'crash' }]);
  expect((await rig.apply({ allowDataLoss: true })).notices).toContainEqual(
    expect.stringContaining(`${learner} is a learner`),
  );

  expect(rig.records.stops).toMatchObject([
    { node: learner, kind: 'crash' },
    { node: learner, kind: 'reset' },
  ]);
  await rig.expectConverged();
  rig.expectNoHarm();
});
