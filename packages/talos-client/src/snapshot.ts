import { createHash } from 'node:crypto';
import { TaloskitError } from '@taloskit/core';

const PAGE_BYTES = 512;
const HASH_BYTES = 32;

/** Throws unless this is a whole etcd snapshot: the database, followed by its SHA-256. */
export function checkSnapshot(snapshot: Buffer): void {
  const problem = snapshotProblem(snapshot);
  if (!problem) return;
  throw new TaloskitError(`The etcd snapshot ${problem}.`, {
    code: 'invalid-input',
    hint: 'Use another snapshot. A copy of the database file is not one, as it carries no hash.',
  });
}

export function snapshotProblem(snapshot: Buffer): string | undefined {
  if (snapshot.length < PAGE_BYTES || snapshot.length % PAGE_BYTES !== HASH_BYTES) {
    return `is cut short, or is not a snapshot: none is ${snapshot.length} bytes long`;
  }
  const hash = createHash('sha256').update(snapshot.subarray(0, -HASH_BYTES)).digest();
  return hash.equals(snapshot.subarray(-HASH_BYTES)) ? undefined : 'is damaged: it does not match its own hash';
}
