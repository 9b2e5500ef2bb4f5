import { inspect } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { topologyProblems } from '@taloskit/core';
import { networkLayout } from '@taloskit/network-layout';
import { networkZone } from '@taloskit/network-zone';
import fc from 'fast-check';
import { errorOf, forAll } from '../../../test/support/properties.js';
import { nodePool } from './index.js';

const zoneOf = ({ name = 'nbg', id = 1, zone = 1, size = 'md' } = {}) =>
  networkZone({ layout: networkLayout({ size }), region: { name, id }, zone });
const poolOf = (options) => nodePool({ cluster: 'demo', zone: zoneOf(), ...options });
const type = 'cpx22';

/** Up to five pools with gaps between them, as entries. */
const workerPools = fc
  .array(fc.record({ gap: fc.nat(20), count: fc.integer({ min: 1, max: 25 }) }), { minLength: 1, maxLength: 5 })
  .map((sizes) => {
    let next = 1;
    return sizes.map(({ gap, count }, index) => {
      const firstSlot = next + gap;
      next = firstSlot + count;
      return [`pool-${index}`, { type, count, firstSlot }];
    });
  });
const nodesOf = (entries) => poolOf({ workers: Object.fromEntries(entries) }).nodes;
const name = fc.stringMatching(/^[a-c]([a-c12-]{0,4}[a-c12])?$/);

describe('names and slots', () => {
  test('follow from the role and the slot', () => {
    const { nodes } = poolOf({
      controlPlanes: { type, count: 1 },
      workers: { batch: { type: 'cax31', count: 2, firstSlot: 50 }, web: { type, count: 4, removed: [2] } },
    });
    expect(nodes.map(({ name, address, pool, type }) => [name, address, pool, type])).toEqual([
      ['demo-nbg-1-control-plane-1', '10.1.11.11', 'control-plane', type],
      ['demo-nbg-1-worker-1', '10.1.11.21', 'web', type],
      ['demo-nbg-1-worker-3', '10.1.11.23', 'web', type],
      ['demo-nbg-1-worker-4', '10.1.11.24', 'web', type],
      ['demo-nbg-1-worker-50', '10.1.11.70', 'batch', 'cax31'],
      ['demo-nbg-1-worker-51', '10.1.11.71', 'batch', 'cax31'],
    ]);
  });

  test('are unique over a whole cluster', () => {
    const regions = fc.uniqueArray(name, { minLength: 1, maxLength: 4 });
    return forAll(regions, workerPools, fc.nat(9), (names, entries, count) => {
      const options = { controlPlanes: { type, count }, workers: Object.fromEntries(entries) };
      const pools = names.flatMap((name, index) =>
        [1, 2].map((zone) => poolOf({ ...options, zone: zoneOf({ name, id: index + 1, zone }) })),
      );
      const nodes = pools.flatMap((pool) => pool.nodes);
      const wanted = pools.length * entries.reduce((sum, [, pool]) => sum + pool.count, count);
      expect(new Set(nodes.map((node) => node.name)).size).toBe(wanted);
      expect(new Set(nodes.map((node) => node.address)).size).toBe(wanted);
      expect(topologyProblems(pools)).toEqual([]);
    });
  });

  test('make host names that fit, or are refused with how much to cut', () =>
    forAll(fc.integer({ min: 1, max: 63 }), (length) => {
      const make = (letters) =>
        poolOf({
          cluster: 'c'.repeat(letters),
          controlPlanes: { type, count: 9 },
          workers: { web: { type, count: 1, firstSlot: 229 } },
        });
      const longest = (letters) => Math.max(...make(letters).nodes.map((node) => node.name.length));
      if (length + '-nbg-1-control-plane-9'.length <= 63) return expect(longest(length)).toBeLessThanOrEqual(63);
      const cut = Number(/by (\d+)$/.exec(errorOf(() => make(length)).message)[1]);
      expect(longest(length - cut)).toBe(63);
    }));

  test('do not depend on the order of the pools', () => {
    const orders = workerPools.chain((all) =>
      fc.tuple(fc.constant(all), fc.shuffledSubarray(all, { minLength: all.length })),
    );
    return forAll(orders, ([entries, shuffled]) => expect(nodesOf(shuffled)).toEqual(nodesOf(entries)));
  });

  test('stay as they are when a slot or a pool is removed, or a pool shrinks', () =>
    forAll(workerPools, fc.nat(), (entries, pick) => {
      const before = nodesOf(entries);
      const { pool, slot } = before[pick % before.length];
      const edited = (edit) =>
        nodesOf(entries.map(([name, it]) => [name, name === pool ? { ...it, ...edit(it) } : it]));

      expect(edited(() => ({ removed: [slot] }))).toEqual(before.filter((node) => node.slot !== slot));
      expect(edited(({ firstSlot }) => ({ count: slot - firstSlot }))).toEqual(
        before.filter((node) => node.pool !== pool || node.slot < slot),
      );
      expect(nodesOf(entries.filter(([name]) => name !== pool))).toEqual(before.filter((node) => node.pool !== pool));
    }));
});

describe('pools that set no first slot', () => {
  const slotsOf = (workers) => Object.fromEntries(poolOf({ workers }).nodes.map(({ pool, slot }) => [slot, pool]));
  const sized = (count, more) => ({ type, count, ...more });

  test('start at 1 or else where their names say, and stay there as others grow, come and go', () => {
    const two = slotsOf({ web: sized(1), batch: sized(2) });
    expect(two).toEqual({ 1: 'web', 81: 'batch', 82: 'batch' });
    expect(slotsOf({ web: sized(40), db: sized(1), batch: sized(5) })).toMatchObject(two);
    expect(slotsOf({ batch: sized(2), web: sized(1, { firstSlot: 1 }) })).toEqual(two);
  });

  test('always find room when they are added last, and move no node', () =>
    forAll(fc.array(fc.integer({ min: 1, max: 10 }), { minLength: 2, maxLength: 19 }), (counts) => {
      const entries = counts.map((count, index) => [`p${index}`, sized(count)]);
      const after = slotsOf(Object.fromEntries(entries));
      expect(Object.keys(after)).toHaveLength(counts.reduce((sum, count) => sum + count));
      expect(after).toMatchObject(slotsOf(Object.fromEntries(entries.slice(0, -1))));
    }));

  test('start at 1 wherever that overlaps nothing', () => {
    expect(slotsOf({ web: sized(1), db: sized(1, { firstSlot: 2 }), off: sized(0) })).toEqual({ 1: 'web', 2: 'db' });
    expect(slotsOf({ a: sized(2, { removed: [1] }), b: sized(1) })).toEqual({ 1: 'b', 2: 'a' });
  });
});

describe('pools that overlap', () => {
  test('are told first slots that work', () =>
    forAll(fc.array(fc.integer({ min: 1, max: 25 }), { minLength: 2, maxLength: 6 }), (counts) => {
      const workers = Object.fromEntries(counts.map((count, index) => [`p${index}`, { type, count, firstSlot: 1 }]));
      const { problems } = errorOf(() => poolOf({ workers }));
      expect(problems).toHaveLength(counts.length - 1);
      for (const { path, message } of problems) {
        workers[path.replace('workers.', '')].firstSlot = Number(/set firstSlot: (\d+)/.exec(message)[1]);
      }
      expect(poolOf({ workers }).nodes).toHaveLength(counts.reduce((sum, count) => sum + count));
    }));

  test('are told to add a zone if there is no room', () => {
    expect(() => poolOf({ workers: { a: { type, count: 200 }, b: { type, count: 30 } } })).toThrow('add a zone');
  });

  test('may share a slot that one of them removed', () => {
    const { nodes } = poolOf({ workers: { a: { type, count: 3, removed: [2] }, b: { type, count: 1, firstSlot: 2 } } });
    expect(nodes.map(({ pool }) => pool)).toEqual(['a', 'b', 'a']);
  });
});

test("a node's settings go over its pool's, and its patches never print", () => {
  const taint = (value, effect = 'NoSchedule') => ({ key: 'gpu', value, effect });
  const own = { type: 'ccx13', labels: { tier: 'node' }, taints: [taint('node')], patches: ['marked-node'] };
  const shared = { labels: { tier: 'pool' }, taints: [taint('pool'), taint('pool', 'NoExecute')], patches: ['marked'] };
  const pool = poolOf({ workers: { web: { type, count: 2, ...shared, nodes: { 2: own } } } });
  const [plain, special] = pool.nodes;

  expect(plain).toMatchObject({ type, labels: shared.labels, taints: shared.taints });
  expect(special).toMatchObject({ type: 'ccx13', taints: [taint('node'), taint('pool', 'NoExecute')] });
  expect(special.labels).toEqual({
    'topology.kubernetes.io/region': 'nbg',
    'topology.kubernetes.io/zone': 'nbg-1',
    'taloskit/pool': 'web',
    tier: 'node',
  });
  expect(pool.nodes.map(({ patches }) => patches.reveal())).toEqual([['marked'], ['marked', 'marked-node']]);
  expect(JSON.stringify(pool) + inspect(pool, { depth: null })).not.toContain('marked');
});

test('every fault is reported at once', () => {
  const worker = (name, slot, fault) => (options) =>
    (options.workers[name] = { type, count: 1, firstSlot: slot, ...fault });
  const faults = Object.entries({
    cluster: (options) => (options.cluster = 'Demo'),
    'controlPlanes.count': (options) => (options.controlPlanes = { type, count: 10 }),
    'workers.Upper': worker('Upper', 2),
    'workers.control-plane': worker('control-plane', 3),
    'workers.clash': worker('clash', 1),
    'workers.a.count': worker('a', 229, { count: 1e12 }),
    'workers.b.firstSlot': worker('b', 230),
    'workers.c.removed': worker('c', 4, { removed: [5] }),
    'workers.d.nodes.1': worker('d', 5, { nodes: { 1: {} } }),
    'workers.e.labels': worker('e', 6, { labels: { 'Example.com/a': 'b' } }),
    'workers.f.nodes.7.labels': worker('f', 7, { nodes: { 7: { labels: { a: 'two words' } } } }),
    'workers.g.taints.0': worker('g', 8, { taints: [{ key: 'a', effect: 'Never' }] }),
    'workers.h.type': worker('h', 9, { type: '' }),
  });
  return forAll(fc.shuffledSubarray(faults, { minLength: 1 }), (chosen) => {
    const options = { workers: { web: { type, count: 1, firstSlot: 1 } } };
    for (const [, plant] of chosen) plant(options);
    const { code, problems } = errorOf(() => poolOf(options));
    expect(code).toBe('invalid-input');
    expect(problems.map(({ path }) => path).sort()).toEqual(chosen.map(([path]) => path).sort());
  });
});

test('faults between zones are reported together', () => {
  const zones = [zoneOf(), zoneOf(), zoneOf({ name: 'fsn' }), zoneOf({ name: 'hel', id: 3, size: 'xl' })];
  expect(topologyProblems(zones.map((zone) => poolOf({ zone })))).toEqual([
    { path: 'nbg-1', message: expect.stringContaining('more than once') },
    { path: 'fsn-1', message: expect.stringContaining('overlaps zone nbg-1 at 10.1.11.0/24') },
    { path: 'hel-1', message: expect.stringContaining('layout') },
  ]);
});

test('a cluster may have 5,000 nodes and no more', () => {
  const zone = (id, zone, count) =>
    poolOf({ zone: zoneOf({ name: `r${id}`, id, zone }), workers: { web: { type, count } } });
  const full = [1, 2, 3, 4, 5].flatMap((id) => [1, 2, 3, 4, 5].map((number) => zone(id, number, 200)));
  expect(topologyProblems(full)).toEqual([]);
  expect(topologyProblems([...full, zone(6, 1, 1)])).toMatchObject([{ message: 'has 5001 nodes; the limit is 5000' }]);
});
