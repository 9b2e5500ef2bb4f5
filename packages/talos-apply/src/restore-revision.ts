// A restore takes etcd's revision back. Whatever watches Kubernetes then resumes from a revision in the future, and
// hears nothing. etcd's own cure is to skip ahead and call all before that compacted, so that every watcher is told to
// list again. Talos has no option for that, so it is written into the snapshot.
import { createHash } from 'node:crypto';
import { editBucket } from './bolt.js';

/** No etcd counts this far by itself, and JavaScript's numbers still hold it exactly. */
export const LEAST_RAISED_REVISION = 10n ** 15n;

const LEAST_STEP = 10n ** 9n;
const HASH_BYTES = 32;
/** etcd starts at no lower revision than these. With both the same, it has no compaction to finish. */
const COMPACTION_KEYS = ['finishedCompactRev', 'scheduledCompactRev'];

/** The new revision is the time in microseconds, so a second restore of one snapshot also overtakes the first. */
export function raiseRevision(snapshot: Buffer, nowMs = Date.now()): Buffer {
  const parts = editBucket(snapshot.subarray(0, -HASH_BYTES), 'meta', (values) => {
    const beyondMarks = COMPACTION_KEYS.map((key) => (values.get(key)?.readBigUInt64BE() ?? 0n) + LEAST_STEP);
    const revision = [BigInt(nowMs) * 1000n, LEAST_RAISED_REVISION, ...beyondMarks].reduce((a, b) => (a > b ? a : b));
    for (const key of COMPACTION_KEYS) values.set(key, encodeRevision(revision));
  });
  const hash = parts.reduce((sum, part) => sum.update(part), createHash('sha256'));
  return Buffer.concat([...parts, hash.digest()]);
}

/** The revision, an underscore, and the number of a change within it. */
function encodeRevision(revision: bigint): Buffer {
  const bytes = Buffer.alloc(17);
  bytes.write('_', bytes.writeBigUInt64BE(revision));
  return bytes;
}
