import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { Rig, until } from './testing/rig.js';

const [CP1, CP2, CP3] = ['10.1.1.11', '10.1.1.12', '10.1.1.13'];
const voters = (rig) => rig.world.clusters.at(-1).voters.toSorted();
const etcdService = async (rig, address) =>
  (await rig.call(address, 'serviceList')).services.find(({ id }) => id === 'etcd');
const listing = async (rig, address) =>
  (await rig.call(address, 'list', { root: '/var/lib/etcd' })).map((file) => file.relativeName);
const memberId = async (rig, name) =>
  (await rig.call(CP1, 'etcdMemberList')).members.find(({ hostname }) => hostname === name).id;

test('one Bootstrap gives one cluster, which the others join', async () => {
  const rig = await new Rig().cluster({ controlPlanes: 3, workers: 1 });
  expect(voters(rig)).toEqual(['cp1', 'cp2', 'cp3']);
  expect(await listing(rig, CP2)).toEqual(['.', 'member']);
  await expect(rig.call(CP2, 'bootstrap')).rejects.toMatchObject({ code: 6 });
  await expect(rig.call('10.1.1.21', 'bootstrap')).rejects.toMatchObject({ code: 12 });
  expect(rig.world.records).toMatchObject({
    bootstraps: [{ node: 'cp1' }],
    quorumLosses: [],
    mostControlPlanesDown: 0,
  });
});

test('a Bootstrap that is repeated on the same node makes no second cluster', async () => {
  const rig = new Rig({ timeScale: 0.005 });
  rig.router(1);
  rig.node('cp1', CP1);
  await rig.bootstrap(CP1);
  await until(() =>
    rig.call(CP1, 'bootstrap').then(
      () => false,
      ({ code }) => code === 6,
    ),
  );
  await rig.healthy();
  expect(rig.world.records.bootstraps).toHaveLength(1);
});

test('a Bootstrap on a node that has not joined makes a second cluster', async () => {
  const rig = await new Rig().cluster();
  rig.world.crash('cp1');
  rig.node('cp2', CP2);
  await rig.bootstrap(CP2);
  rig.world.revive('cp1');
  await rig.healthy();
  expect(rig.world.clusters.map((cluster) => cluster.voters)).toEqual([['cp1'], ['cp2']]);
});

test('quorum is lost and regained, and the loss is put down to what ended it', async () => {
  const rig = await new Rig().cluster({ controlPlanes: 3 });
  const { records } = rig.world;
  rig.world.crash('cp3');
  expect(records.quorumLosses).toEqual([]);
  rig.hosts.get('cp2').powerOff();
  await expect(rig.call(CP1, 'etcdMemberList')).rejects.toThrow(/no leader/);
  expect((await rig.call(CP1, 'etcdStatus')).memberStatus.leader).toBe(0n);
  await until(async () => !(await etcdService(rig, CP1)).health.healthy);
  expect(records).toMatchObject({ quorumLosses: [{ cause: 'cloud' }], mostControlPlanesDown: 1 });

  rig.world.revive('cp3');
  await until(() => rig.world.clusters[0].leader);
  rig.world.crash('cp3');
  rig.world.revive('cp3');
  await until(() => rig.world.clusters[0].leader);
  await rig.call(CP1, 'reboot');
  await until(() => records.quorumLosses.length === 3);
  expect(records).toMatchObject({
    quorumLosses: [{}, { cause: 'injected' }, { cause: 'call' }],
    mostControlPlanesDown: 2,
  });
});

test('a router that goes down cuts off its zone', async () => {
  const rig = new Rig();
  for (const zone of [1, 2]) {
    rig.router(zone);
    rig.node(`cp${zone}`, `10.1.${zone}.11`);
  }
  await rig.bootstrap(CP1);
  await rig.healthy();
  rig.hosts.get('router-2').powerOff();
  expect(rig.world.records.quorumLosses).toMatchObject([{ cause: 'cloud', down: [] }]);
  rig.hosts.get('router-2').powerOn(0);
  await rig.healthy();
});

test('a dead voter blocks joins and the removal of live ones, until it is removed', async () => {
  const rig = await new Rig().cluster({ controlPlanes: 3 });
  rig.hosts.get('cp3').remove();
  rig.node('cp4', CP3);
  await rig.settle();
  expect(await etcdService(rig, CP3)).toMatchObject({ state: 'Preparing' });
  expect(await listing(rig, CP3)).toEqual(['.']);
  await expect(rig.call(CP2, 'etcdLeaveCluster')).rejects.toThrow(/unhealthy cluster/);
  await expect(rig.call(CP1, 'etcdRemoveMemberById', { memberId: 1n })).rejects.toMatchObject({ code: 5 });

  await rig.call(CP1, 'etcdRemoveMemberById', { memberId: await memberId(rig, 'cp3') });
  await rig.healthy();
  expect(voters(rig)).toEqual(['cp1', 'cp2', 'cp4']);
});

test('a new node removes the stale member that has its name', async () => {
  const rig = await new Rig().cluster({ controlPlanes: 3 });
  const before = await memberId(rig, 'cp3');
  rig.hosts.get('cp3').remove();
  rig.node('cp3', CP3);
  await rig.healthy();
  expect(voters(rig)).toEqual(['cp1', 'cp2', 'cp3']);
  expect(await memberId(rig, 'cp3')).not.toBe(before);
});

test('a member forfeits and leaves, but the last one cannot', async () => {
  const rig = await new Rig().cluster({ controlPlanes: 2 });
  rig.world.node('cp2').setEtcdAlarm('NOSPACE');
  expect((await rig.call(CP1, 'etcdAlarmList')).memberAlarms).toEqual([
    { memberId: await memberId(rig, 'cp2'), alarm: 1 },
  ]);
  expect((await rig.call(CP2, 'etcdForfeitLeadership')).member).toBe('');
  expect((await rig.call(CP1, 'etcdForfeitLeadership')).member).toBe('cp2');
  await rig.call(CP1, 'etcdLeaveCluster');
  await rig.settle();
  expect([voters(rig), await listing(rig, CP1), rig.world.records.quorumLosses]).toEqual([['cp2'], ['.'], []]);
  await expect(rig.call(CP2, 'etcdLeaveCluster')).rejects.toThrow(/not enough started members/);
});

test('a graceful reset leaves etcd and powers off', async () => {
  const rig = await new Rig().cluster({ controlPlanes: 2 });
  let off = false;
  rig.world.onPowerOff(rig.hosts.get('cp2'), () => (off = true));
  await rig.call(CP2, 'reset', { graceful: true });
  await until(() => off);
  expect([voters(rig), rig.world.node('cp2').storedConfig, rig.world.records.quorumLosses]).toEqual([
    ['cp1'],
    undefined,
    [],
  ]);
});

test('a snapshot brings the cluster back, and a damaged one fails the service, not the call', async () => {
  const rig = await new Rig().cluster();
  rig.world.kube.createMissing([
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'kept', namespace: 'default' } },
  ]);
  const snapshot = Buffer.concat((await rig.call(CP1, 'etcdSnapshot')).map(({ bytes }) => bytes));
  expect(snapshot.length % 512).toBe(32);
  expect(createHash('sha256').update(snapshot.subarray(0, -32)).digest()).toEqual(snapshot.subarray(-32));

  await rig.call(CP1, 'reset', { reboot: true, systemPartitionsToWipe: [{ label: 'EPHEMERAL', wipe: true }] });
  await until(async () => (await listing(rig, CP1).catch(() => [])).length === 1);
  const recover = async (file) => {
    await rig.call(CP1, 'etcdRecover', [{ bytes: file.subarray(0, 100) }, { bytes: file.subarray(100) }]);
    await rig.call(CP1, 'bootstrap', { recoverEtcd: true });
  };
  await recover(Buffer.from(snapshot).fill(1, 20, 30));
  await until(async () => (await etcdService(rig, CP1)).state === 'Failed');
  await recover(snapshot);
  await rig.healthy();

  expect(rig.world.records.bootstraps.map(({ recovered }) => recovered)).toEqual([false, true]);
  expect(rig.world.kube.list('ConfigMap').map(({ metadata }) => metadata.name)).toContain('kept');
});

test('a learner loses 45 s at each address without an etcd, and gives up for good after ten minutes', async () => {
  const three = await new Rig().cluster({ controlPlanes: 3 });
  // The endpoint and the KubeSpan addresses of the others, and for the first learner also the one that still waits.
  expect(three.world.records.promotions.map(({ seconds }) => Math.floor(seconds / 45))).toEqual([5, 4]);
  // None of that was needed, so the critical path leaves it out.
  expect(three.world.criticalPathSeconds()).toBeLessThan(4 * 45);

  const nine = new Rig();
  nine.router(1);
  for (let n = 1; n <= 9; n++) nine.node(`cp${n}`, `10.1.1.${10 + n}`);
  await nine.bootstrap(CP1);
  await until(() => nine.world.records.promotions.length > 0);
  await nine.settle();
  expect([nine.world.records.promotions, voters(nine)]).toMatchObject([[{ outcome: 'gave-up' }], ['cp1']]);
});

test('a call to a stopped etcd waits until it runs', async () => {
  const rig = new Rig();
  rig.router(1);
  rig.node('cp1', CP1);
  await until(() => listing(rig, CP1).catch(() => false));
  const status = rig.call(CP1, 'etcdStatus');
  expect(await Promise.race([status, rig.settle()])).toBeUndefined();
  await rig.bootstrap(CP1);
  expect((await status).memberStatus.isLearner).toBe(false);
});

test("etcd's settings, registry credentials and the stored config's resource follow the boot", async () => {
  const rig = await new Rig().cluster();
  const node = rig.world.node('cp1');
  const stored = () =>
    rig.call(CP1, 'get', { namespace: 'config', type: 'MachineConfigs.config.talos.dev', id: 'persistent' });
  const inEffect = () => [node.etcdArguments, node.registryUser('registry.example.com')];
  const credentials = {
    apiVersion: 'v1alpha1',
    kind: 'RegistryAuthConfig',
    name: 'registry.example.com',
    username: 'puller',
  };
  node.editConfig(
    (text) =>
      `${text.replace(/^( +)etcd:\n/m, '$&$1$1extraArgs: { snapshot-count: "5" }\n')}\n---\n${JSON.stringify(credentials)}`,
  );
  await rig.settle();
  expect(inEffect()).toEqual([{}, undefined]);
  await expect(stored()).resolves.toBeDefined();

  rig.world.crash('cp1');
  rig.world.revive('cp1');
  await rig.healthy();
  expect(inEffect()).toEqual([{ 'snapshot-count': '5' }, 'puller']);
  await expect(stored()).rejects.toMatchObject({ code: 5 });
});
