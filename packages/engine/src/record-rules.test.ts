import { expect, test } from '@jest/globals';
import { networkLayout } from '@taloskit/network-layout';
import { networkZone } from '@taloskit/network-zone';
import { errorOf } from '../../../test/support/properties.js';
import { latestRecord, recordFor } from './record-rules.js';

const inventoryOf = (...records) => ({
  zones: records.map((record, index) => ({ name: `nbg-${index + 1}`, record })),
  servers: [],
});

function wanted(inventory, edits = {}) {
  const { name = 'nbg', id = 1, cloud = 1, size, provider = 'hcloud', location = 'nbg1', ...rest } = edits;
  const pool = { zone: networkZone({ layout: networkLayout({ size }), region: { name, id }, zone: 1, cloud }) };
  const configs = {
    contract: '1.13',
    endpoint: '203.0.113.5',
    fingerprint: 'ours',
    kubernetesVersion: 'v1.36.3',
    pools: [{ ...pool, nodes: [] }],
    platforms: {},
    ...rest,
  };
  return recordFor(configs, [{ provider, zones: [{ location, pool }] }], inventory);
}

const live = wanted(inventoryOf());

test('a new cluster starts at revision 1, not bootstrapped', () => {
  expect(live).toMatchObject({
    revision: 1,
    bootstrap: { state: 'none' },
    regions: { nbg: { provider: 'hcloud', location: 'nbg1', cloud: 1, id: 1 } },
  });
});

test.each([
  ['control-plane', 'done'],
  ['worker', 'none'],
])('a %s that has lost its record makes the bootstrap %s', (role, state) => {
  expect(wanted({ zones: [], servers: [{ role }] }).bootstrap).toEqual({ state });
});

test('neither the same spec nor a newer Kubernetes version in it changes the record', () => {
  expect(wanted(inventoryOf(live))).toBe(live);
  expect(wanted(inventoryOf(live), { kubernetesVersion: 'v1.37.0' })).toBe(live);
});

test('a new region is added, and one that the spec dropped is remembered', () => {
  const { revision, regions } = wanted(inventoryOf(live), { name: 'fsn', id: 2, location: 'fsn1' });
  expect({ revision, names: Object.keys(regions) }).toEqual({ revision: 2, names: ['nbg', 'fsn'] });
});

test.each([
  [{ contract: '1.12' }, '1.13'],
  [{ endpoint: 'kube.example.com' }, '203.0.113.5'],
  [{ size: 'lg' }, 'md'],
  ...[{ id: 2 }, { cloud: 2 }, { location: 'fsn1' }, { provider: 'aws' }, { name: 'renamed' }].map((edit) => [
    edit,
    'nbg (hcloud nbg1, cloud 1, id 1)',
  ]),
])('%j is refused, with what to set it back to', (edit, was) => {
  expect(errorOf(() => wanted(inventoryOf(live), edit))).toMatchObject({
    code: 'immutable-field',
    hint: expect.stringContaining(`back to ${was}`),
  });
});

test('a cloud that joins a cluster with our own topology labels records that, and no config may drop them', () => {
  const topology = { region: 'nbg1', zone: 'nbg1-dc3' };
  const platforms = { 'nbg-1': { topology }, 'other-1': { cluster: { keepsOwnTopology: true } } };
  const kept = wanted(inventoryOf(), { platforms });
  expect([live.cloudTopology, kept.cloudTopology]).toEqual([true, undefined]);
  expect(wanted(inventoryOf(kept), { platforms })).toBe(kept);
  expect(errorOf(() => wanted(inventoryOf(kept), { platforms: { 'nbg-1': { topology } } }))).toMatchObject({
    code: 'immutable-field',
    message: expect.stringContaining('topology labels'),
  });
});

test('other secrets are refused, even if only an older copy shows it', () => {
  expect(
    errorOf(() => wanted(inventoryOf({ ...live, revision: 2 }, { ...live, fingerprint: 'theirs' }))),
  ).toMatchObject({
    code: 'secrets-mismatch',
    message: expect.stringContaining('zone nbg-2'),
  });
});

test('the highest revision wins, but no copy can undo a bootstrap', () => {
  const newer = { ...live, revision: 5, kubernetes: 'v1.37.0' };
  const done = { ...live, revision: 2, bootstrap: { state: 'done' } };
  expect(latestRecord(inventoryOf(undefined))).toBeUndefined();
  expect(latestRecord(inventoryOf(live, undefined, newer))).toBe(newer);
  expect(latestRecord(inventoryOf(done, newer))).toEqual({ ...newer, revision: 6, bootstrap: { state: 'done' } });
});
