// Shaped like etcd's: a bbolt database, then its SHA-256. Kubernetes's objects are one value in a bucket of their own.
import { createHash } from 'node:crypto';

const PAGE = 4096;
const SECTOR = 512;
const HASH = 32;
const MAGIC = 0xed0cdaed;
const [LEAF_PAGE, META_PAGE] = [2, 4];
const [ROOT_PAGE, OBJECTS_PAGE] = [2, 3];

export interface SnapshotContent {
  readonly objects: Buffer;
  /** The revision up to which etcd holds its history to be compacted. */
  readonly compacted: number;
}

const sha256 = (data: Buffer) => createHash('sha256').update(data).digest();

/** Little-endian numbers, each given with its width in bytes. */
const packed = (...fields: [value: number | bigint, width: number][]) =>
  Buffer.from(
    fields.flatMap(([value, width]) =>
      Array.from({ length: width }, (_, byte) => Number((BigInt(value) >> BigInt(8 * byte)) & 0xffn)),
    ),
  );

function fnv1a(bytes: Buffer): bigint {
  let hash = 14695981039346656037n;
  for (const byte of bytes) hash = ((hash ^ BigInt(byte)) * 1099511628211n) % 2n ** 64n;
  return hash;
}

const pagesFor = (bytes: number) => Math.ceil(bytes / PAGE);
const padded = (page: Buffer) => Buffer.concat([page], pagesFor(page.length) * PAGE);

/** The keys must be in order. */
function leaf(id: number, items: Record<string, Buffer>, { buckets = false } = {}): Buffer {
  const pairs = Object.entries(items).map(([key, value]) => [Buffer.from(key), value] as const);
  const elements = pairs.map(([key, value], index) => {
    const distance = 16 * (pairs.length - index) + Buffer.concat(pairs.slice(0, index).flat()).length;
    return packed([Number(buckets), 4], [distance, 4], [key.length, 4], [value.length, 4]);
  });
  const body = Buffer.concat([...elements, ...pairs.flat()]);
  return Buffer.concat([packed([id, 8], [LEAF_PAGE, 2], [pairs.length, 2], [pagesFor(16 + body.length) - 1, 4]), body]);
}

function meta(id: number, pages: number): Buffer {
  const [noFreelist, transaction] = [-1, 2 - id];
  const format = packed([MAGIC, 4], [2, 4], [PAGE, 4], [0, 4]);
  const fields = Buffer.concat([format, packed([ROOT_PAGE, 8], [0, 8], [noFreelist, 8], [pages, 8], [transaction, 8])]);
  return Buffer.concat([packed([id, 8], [META_PAGE, 2], [0, 6]), fields, packed([fnv1a(fields), 8])]);
}

export function packSnapshot(objects: Buffer): Buffer {
  const data = leaf(OBJECTS_PAGE, { objects });
  const inline = Buffer.concat([packed([0, 16]), leaf(0, { consistent_index: packed([0, 8]) })]);
  const root = leaf(ROOT_PAGE, { kubernetes: packed([OBJECTS_PAGE, 16]), meta: inline }, { buckets: true });
  const pages = OBJECTS_PAGE + pagesFor(data.length);
  const database = Buffer.concat([meta(0, pages), meta(1, pages), root, data].map(padded));
  return Buffer.concat([database, sha256(database)]);
}

function lookUp(page: Buffer, wanted: string): Buffer | undefined {
  for (let at = 16; at <= 16 * page.readUInt16LE(10); at += 16) {
    const key = at + page.readUInt32LE(at + 4);
    const value = key + page.readUInt32LE(at + 8);
    if (page.toString('latin1', key, value) === wanted) return page.subarray(value, value + page.readUInt32LE(at + 12));
  }
  return undefined;
}

export function unpackSnapshot(
  file: Buffer | undefined,
  { skipHashCheck }: { skipHashCheck: boolean },
): SnapshotContent {
  if (!file) throw new Error('no snapshot has been uploaded');
  const intact = file.length % SECTOR === HASH && sha256(file.subarray(0, -HASH)).equals(file.subarray(-HASH));
  if (!intact && !skipHashCheck) throw new Error('the snapshot does not match its sha256');
  const page = (id: number | bigint) => file.subarray(Number(id) * PAGE);
  const isValid = (it: Buffer) =>
    it.length >= PAGE && it.readUInt32LE(16) === MAGIC && it.readBigUInt64LE(72) === fnv1a(it.subarray(16, 72));
  const [newest] = [page(0), page(1)]
    .filter(isValid)
    .sort((a, b) => Number(b.readBigUInt64LE(64) - a.readBigUInt64LE(64)));
  const read = (name: string, key: string) => {
    const bucket = newest && lookUp(page(newest.readBigUInt64LE(32)), name);
    return bucket && lookUp(bucket.readBigUInt64LE() ? page(bucket.readBigUInt64LE()) : bucket.subarray(16), key);
  };
  const objects = read('kubernetes', 'objects');
  if (!objects) throw new Error('invalid database');
  const marks = ['finished', 'scheduled'].map((kind) => read('meta', `${kind}CompactRev`)?.readBigInt64BE() ?? 0);
  return { objects, compacted: Math.max(...marks.map(Number)) };
}
