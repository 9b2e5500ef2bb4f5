import { describe, expect, test } from '@jest/globals';
import { imageFactory, schematicFor, schematicId } from '@taloskit/image-factory';
import { memoryRecord } from '../../packages/talos-apply/src/bootstrap.js';
import { parseKubeconfig } from '@taloskit/talos-config';
import { until } from '../support/rig.js';
import { IMPATIENT, machine, startMachines } from './machines.js';

const machines = (...names) => names.map((name) => machine(name));

test('machines made elsewhere become a cluster from a talosconfig, and a second run changes nothing', async () => {
  const rig = await startMachines(machines('cp-1', 'cp-2', 'cp-3', 'worker-1'));

  const { kubeconfig } = await rig.apply();

  expect(parseKubeconfig(kubeconfig.reveal()).server).toBe('https://10.1.11.11:6443');
  expect(rig.world.nodes().map(({ ready }) => ready)).toEqual([true, true, true, true]);
  expect(rig.world.clusters.map(({ voters }) => voters.length)).toEqual([3]);
  const writes = rig.writes();
  expect((await rig.apply()).changes).toEqual([]);
  expect(rig.writes()).toEqual(writes);
});

test('machines in maintenance mode get a config only on request, and only once', async () => {
  const nodes = machines('cp-1', 'worker-1');
  const rig = await startMachines(nodes, { config: undefined });
  await until(() => rig.world.nodes().every(({ stage }) => stage === 'maintenance'));

  await expect(rig.apply(nodes, IMPATIENT)).rejects.toMatchObject({ code: 'timeout' });
  expect(rig.writes()).toEqual([]);

  await rig.apply(nodes, { maintenance: true });
  await rig.apply(nodes, { maintenance: true });
  expect(rig.records.applies.map(({ mode }) => mode)).toEqual(['maintenance', 'maintenance']);
  expect(rig.world.nodes().map(({ ready }) => ready)).toEqual([true, true]);
});

describe('bootstrap', () => {
  const bootstrapCalls = (rig) => rig.writes().filter(({ operation }) => operation === 'Bootstrap');

  test('is not repeated for fresh control planes, though one of them sorts first', async () => {
    const old = machine('cp-1', ({ network }) => (network.hostname = 'old'));
    const fresh = machines('cp-2', 'cp-3');
    const rig = await startMachines([old]);
    await rig.apply();
    const calls = bootstrapCalls(rig);
    fresh.forEach(rig.add);

    await rig.apply([...fresh, old]);

    expect(bootstrapCalls(rig)).toEqual(calls);
    expect(rig.world.clusters.map(({ voters }) => voters.length)).toEqual([3]);
  });

  test('is not sent while a control plane, which may hold the data, is silent', async () => {
    const nodes = machines('cp-1', 'cp-2', 'cp-3');
    const rig = await startMachines(nodes);
    rig.world.crash('cp-3');

    await expect(rig.apply(nodes, IMPATIENT)).rejects.toMatchObject({ code: 'timeout' });
    expect(bootstrapCalls(rig)).toEqual([]);

    rig.world.revive('cp-3');
    await rig.apply();
    expect(rig.records.bootstraps).toHaveLength(1);
  });

  test('is refused on empty machines if the record says done', async () => {
    const nodes = machines('cp-1');
    const rig = await startMachines(nodes);
    const bootstrapRecord = memoryRecord({ state: 'done' });
    await expect(rig.apply(nodes, { bootstrapRecord })).rejects.toMatchObject({ code: 'refused' });
    expect(bootstrapCalls(rig)).toEqual([]);
  });

  test('is not sent to a new control plane listed alone, when an endpoint holds the data', async () => {
    const rig = await startMachines(machines('cp-1'));
    await rig.apply();
    const calls = bootstrapCalls(rig);
    // Until it has pulled etcd, it can neither join nor hold data.
    const fresh = machine('cp-2', (_, { etcd }) => (etcd.image = 'slow.example.com/etcd:v3.6.5'));
    rig.world.missingImages.add('slow.example.com/etcd:v3.6.5');
    rig.add(fresh);
    await until(() => rig.world.node('cp-2').stage === 'booting');

    await expect(rig.apply([fresh], IMPATIENT)).rejects.toMatchObject({
      code: 'timeout',
      message: expect.stringMatching(/^Could not check node cp-2: .*waiting for etcd on cp-2/),
    });

    expect(bootstrapCalls(rig)).toEqual(calls);
  });

  test('refuses a config of type init, which bootstraps itself', async () => {
    const nodes = [machine('cp-1'), machine('cp-2', (section) => (section.type = 'init'))];
    const rig = await startMachines(nodes, { config: undefined });
    await expect(rig.apply(nodes, { maintenance: true, ...IMPATIENT })).rejects.toMatchObject({
      code: 'invalid-input',
    });
  });
});

test("Talos is upgraded only on request, and keeps the node's extensions", async () => {
  const extensions = schematicFor({ extensions: ['siderolabs/iscsi-tools'] });
  const schematic = schematicId(extensions);
  const rig = await startMachines(machines('cp-1'), { schematic });
  await imageFactory({ url: rig.factoryUrl }).upload(extensions);
  const newer = [machine('cp-1', ({ install }) => (install.image = 'ghcr.io/siderolabs/installer:v1.13.9'))];

  await rig.apply(newer);
  expect(rig.records.upgrades).toEqual([]);

  await rig.apply(newer, { upgrade: true });
  const node = rig.world.node('cp-1');
  expect([node.version, node.schematic]).toEqual(['v1.13.9', schematic]);
});
