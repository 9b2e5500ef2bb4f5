// Just enough of bbolt, the file format of etcd's database, to change one small bucket.
import { TaloskitError } from '@taloskit/core';

const [MAGIC, VERSION] = [0xed0cdaed, 2];
const [BRANCH, LEAF] = [1, 2];
const IS_BUCKET = 1;
/** A page's header, each of its elements and a bucket's header all have this length. */
const HEADER = 16;
/** Offsets in any page. */
const PAGE = { id: 0, kind: 8, count: 10, overflow: 12 };
/** Offsets in the first two pages, which say where everything is. */
const META = { magic: 16, version: 20, pageSize: 24, root: 32, freelist: 48, end: 56, transaction: 64, checksum: 72 };
/** bbolt then counts as free whatever page nothing refers to. etcd writes no other. */
const NO_FREELIST = 2n ** 64n - 1n;

interface Entry {
  readonly flags: number;
  readonly key: Buffer;
  readonly value: Buffer;
}

/**
 * Gives the database, in parts, with a top-level bucket edited. As bbolt itself would, this alters no page of data: it
 * adds a new root that holds the bucket, and points both meta pages at it.
 */
export function editBucket(database: Buffer, name: string, edit: (values: Map<string, Buffer>) => void): Buffer[] {
  const { meta, pageSize } = currentMeta(database);
  const pageAt = (id: bigint) => database.subarray(Number(id) * pageSize);
  const root = entriesOf(pageAt(meta.readBigUInt64LE(META.root)), pageAt);
  const bucket = root.find(({ flags, key }) => flags === IS_BUCKET && key.toString() === name);
  if (!bucket) throw unreadable(`it has no bucket "${name}"`);

  // A small bucket names no page, and carries its own after its header.
  const ownPage = bucket.value.readBigUInt64LE(0);
  const entries = entriesOf(ownPage === 0n ? bucket.value.subarray(HEADER) : pageAt(ownPage), pageAt);
  if (entries.some(({ flags }) => flags === IS_BUCKET)) throw unreadable(`its bucket "${name}" holds others`);
  const values = new Map(entries.map(({ key, value }) => [key.toString('latin1'), value]));
  edit(values);
  const edited = [...values].map(([key, value]) => ({ flags: 0, key: Buffer.from(key, 'latin1'), value }));
  const value = Buffer.concat([Buffer.alloc(8), bucket.value.subarray(8, HEADER), leafOf(edited)]);

  const leaf = leafOf(root.map((entry) => (entry === bucket ? { ...entry, value } : entry)));
  const [end, pages] = [meta.readBigUInt64LE(META.end), Math.ceil(leaf.length / pageSize)];
  if (Number(end) * pageSize > database.length) throw unreadable('it is cut short');
  leaf.writeBigUInt64LE(end, PAGE.id);
  leaf.writeUInt32LE(pages - 1, PAGE.overflow);

  const metas = [0, 1].map((id) => {
    const page = Buffer.from(meta);
    page.writeBigUInt64LE(BigInt(id), PAGE.id);
    page.writeBigUInt64LE(end, META.root);
    page.writeBigUInt64LE(NO_FREELIST, META.freelist);
    page.writeBigUInt64LE(end + BigInt(pages), META.end);
    page.writeBigUInt64LE(meta.readBigUInt64LE(META.transaction) - BigInt(id), META.transaction);
    page.writeBigUInt64LE(checksumOf(page), META.checksum);
    return page;
  });
  return [...metas, database.subarray(2 * pageSize, Number(end) * pageSize), Buffer.concat([leaf], pages * pageSize)];
}

/** In a snapshot, the first meta page is the newer one. */
function currentMeta(database: Buffer): { meta: Buffer; pageSize: number } {
  if (database.readUInt32LE(META.magic) !== MAGIC || database.readUInt32LE(META.version) !== VERSION)
    throw unreadable('its format is unknown');
  if (database.readBigUInt64LE(META.checksum) !== checksumOf(database)) throw unreadable('its first page is damaged');
  const pageSize = database.readUInt32LE(META.pageSize);
  if (database.readBigUInt64LE(pageSize + META.transaction) > database.readBigUInt64LE(META.transaction))
    throw unreadable('it is a copy of a live file');
  return { meta: database.subarray(0, pageSize), pageSize };
}

/** FNV-1a of 64 bits, which Node's crypto lacks. */
function checksumOf(metaPage: Buffer): bigint {
  return metaPage
    .subarray(META.magic, META.checksum)
    .reduce((hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n);
}

function entriesOf(page: Buffer, pageAt: (id: bigint) => Buffer): Entry[] {
  const kind = page.readUInt16LE(PAGE.kind);
  if (kind !== BRANCH && kind !== LEAF) throw unreadable('one of its pages is damaged');
  const elements = Array.from({ length: page.readUInt16LE(PAGE.count) }, (_, i) => page.subarray(HEADER * (i + 1)));
  if (kind === BRANCH) return elements.flatMap((element) => entriesOf(pageAt(element.readBigUInt64LE(8)), pageAt));
  return elements.map((element) => {
    const keyAt = element.readUInt32LE(4);
    const valueAt = keyAt + element.readUInt32LE(8);
    const value = element.subarray(valueAt, valueAt + element.readUInt32LE(12));
    return { flags: element.readUInt32LE(0), key: element.subarray(keyAt, valueAt), value };
  });
}

function leafOf(entries: readonly Entry[]): Buffer {
  const sorted = entries.toSorted((a, b) => Buffer.compare(a.key, b.key));
  const table = Buffer.alloc(HEADER * (sorted.length + 1));
  table.writeUInt16LE(LEAF, PAGE.kind);
  table.writeUInt16LE(sorted.length, PAGE.count);
  let keyAt = table.length;
  for (const [index, { flags, key, value }] of sorted.entries()) {
    const at = HEADER * (index + 1);
    [flags, keyAt - at, key.length, value.length].forEach((field, i) => table.writeUInt32LE(field, at + 4 * i));
    keyAt += key.length + value.length;
  }
  return Buffer.concat([table, ...sorted.flatMap(({ key, value }) => [key, value])]);
}

function unreadable(reason: string): TaloskitError {
  return new TaloskitError(`The snapshot's database cannot be read: ${reason}.`, { code: 'invalid-input' });
}
