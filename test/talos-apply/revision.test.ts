// The sandbox reads etcd's file format by code of its own. test/conformance/restore.test.ts asks real etcd.
import { expect, test } from '@jest/globals';
import { packSnapshot, unpackSnapshot } from '../../packages/sandbox/src/world/talos/etcd-snapshot.js';
import { raiseRevision } from '../../packages/talos-apply/src/restore-revision.js';

const NOW = Date.UTC(2027, 0, 1);
const objects = Buffer.alloc(10_000, 'objects');
const read = (snapshot) => unpackSnapshot(snapshot, { skipHashCheck: false });

test('raising the revision keeps the data, and leaves the snapshot that was given as it is', () => {
  const snapshot = packSnapshot(objects);
  expect(read(raiseRevision(snapshot, NOW))).toEqual({ objects, compacted: NOW * 1000 });
  expect(snapshot).toEqual(packSnapshot(objects));
});

test('the revision rises though the clock is wrong', () => {
  expect(read(raiseRevision(packSnapshot(objects), 0)).compacted).toBe(1e15);
  const raisedBefore = raiseRevision(packSnapshot(objects), NOW);
  expect(read(raiseRevision(raisedBefore, NOW - 86_400_000)).compacted).toBe(NOW * 1000 + 1e9);
});

test.each([
  ['its format is unknown', 20],
  ['its first page is damaged', 32],
  ['it is a copy of a live file', 4096 + 66],
  ['one of its pages is damaged', 2 * 4096 + 8],
])('a database is not edited if %s', (reason, offset) => {
  expect(() => raiseRevision(packSnapshot(objects).fill(9, offset, offset + 1))).toThrow(reason);
});
