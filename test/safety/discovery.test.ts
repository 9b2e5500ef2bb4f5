import { expect, test } from '@jest/globals';
import * as cluster from '@taloskit/cluster';
import { join } from 'node:path';
import { controlPlane, seeded, specOf, until, worker } from '../support/rig.js';
import { machine, startMachines } from '../talos-apply/machines.js';

/** Entries never expire here, so that only a removal can free an address. */
async function lasting(spec) {
  const rig = await seeded(spec);
  rig.world.discovery.lifetimeSeconds = Infinity;
  await rig.apply();
  return rig;
}

const stale = ({ world }) => world.discovery.entries().flatMap(({ hostname, live }) => (live ? [] : hostname));
const isDiscovery = ({ service }) => service === 'discovery';

function expectOnlyLiveEntries(rig) {
  expect(stale(rig)).toEqual([]);
  expect(rig.world.discovery.deletions.filter(({ wasLive }) => wasLive)).toEqual([]);
  expect(rig.world.discovery.entries()).toHaveLength(rig.world.nodes().length);
}

test('no entry outlives its server, however that goes, and none of a node that may come back is removed', async () => {
  const rig = await lasting(specOf([[1, 2]]));
  expect((await rig.callsDuring(rig.plan)).filter(isDiscovery)).toEqual([]);

  rig.world.crash(worker(1));
  rig.world.crash(worker(2));
  await until(() => rig.objects('Node').filter(({ status }) => status.conditions[0].status === 'Unknown').length === 2);
  await rig.apply({ waitForNodes: false });
  expect(stale(rig).sort()).toEqual([worker(1), worker(2)]);

  rig.zone().workers.web.count = 1;
  await rig.replace(worker(1));
  expectOnlyLiveEntries(rig);

  await rig.loseServer(worker(1));
  rig.zone().workers.web.count = 2;
  await rig.apply({ infraOnly: true });
  expect(stale(rig)).toEqual([]);
  await rig.apply();
  expectOnlyLiveEntries(rig);

  const snapshot = join(rig.directory, 'etcd.snapshot');
  await cluster.etcdSnapshot(rig.spec, snapshot, rig.options);
  await rig.loseServer(controlPlane(1));
  await cluster.etcdRestore(rig.spec, snapshot, rig.options);
  expectOnlyLiveEntries(rig);

  await rig.destroy();
  expect(rig.world.discovery.entries()).toEqual([]);
});

test('a patched service that is down gives a notice and blocks nothing, and the node is freed once it is back', async () => {
  const spec = specOf([[1, 1]]);
  spec.patches = {
    all: [{ cluster: { discovery: { registries: { service: { endpoint: 'https://peers.example:8443' } } } } }],
  };
  const rig = await lasting(spec);
  await rig.loseServer(worker(1));

  rig.sandbox.traffic.intercept = (call) => (isDiscovery(call) ? 'server-error' : undefined);
  const events = [];
  await rig.apply({ waitForNodes: false, onProgress: (event) => events.push(event) });
  const notice = expect.stringMatching(/^The discovery service at peers.example:8443 failed.*30 minutes/);
  expect(events).toContainEqual({ type: 'notice', message: notice });
  await until(() => rig.world.discovery.entries().length === 3 && rig.world.node(worker(1)).stage === 'running');
  expect(await rig.plan()).toMatchObject({
    unknown: [{ name: worker(1) }],
    notices: expect.arrayContaining([notice]),
  });

  rig.sandbox.traffic.intercept = undefined;
  const { changes } = await rig.apply({ waitForNodes: false, disruptive: false });
  expect(changes).toContainEqual(expect.objectContaining({ kind: 'discovery entry', name: worker(1) }));
  expectOnlyLiveEntries(rig);
  expect((await rig.plan()).unknown).toEqual([]);
  const services = rig.sandbox.traffic.calls.filter(isDiscovery).map(({ target }) => target);
  expect(new Set(services)).toEqual(new Set(['peers.example:8443']));
});

test('a script frees machines that boot while it waits, and leaves the entries of others', async () => {
  const nodes = ['cp-1', 'worker-1'].map((name) =>
    machine(name, ({ network }) => (network.kubespan = { enabled: true })),
  );
  const stranger = machine('worker-9', ({ network }) => (network.kubespan = { enabled: true }));
  const rig = await startMachines([...nodes, stranger]);
  const { world } = rig;
  world.discovery.lifetimeSeconds = Infinity;
  await until(() => world.discovery.entries().length === 3);
  for (const { name } of [...nodes, stranger]) world.crash(name);
  for (const { name } of nodes) world.delayBoot(name, Infinity);
  for (const node of nodes) rig.add(node);

  let isWaiting = false;
  const applying = rig.apply(nodes, { onProgress: ({ type }) => (isWaiting ||= type === 'waiting') });
  await until(() => isWaiting);
  expect(world.discovery.deletions).toEqual([]);
  for (const { name } of nodes) world.delayBoot(name, 0);
  await applying;

  expect(stale(rig)).toEqual(['worker-9']);
  expect(world.discovery.deletions.map(({ wasLive }) => wasLive)).toEqual([false, false]);
});
