// Shaped like etcd's: a database of whole 512-byte pages, then its SHA-256.
import { createHash } from 'node:crypto';

const PAGE = 512;
const HASH = 32;
const MAGIC = 0xed0cdaed;
const HEADER = 8;

const sha256 = (data: Buffer) => createHash('sha256').update(data).digest();

export function packSnapshot(content: Buffer): Buffer {
  const database = Buffer.alloc(Math.ceil((HEADER + content.length) / PAGE) * PAGE);
  database.writeUInt32BE(MAGIC, 0);
  database.writeUInt32BE(content.length, 4);
  content.copy(database, HEADER);
  return Buffer.concat([database, sha256(database)]);
}

export function unpackSnapshot(file: Buffer | undefined, { skipHashCheck }: { skipHashCheck: boolean }): Buffer {
  if (!file) throw new Error('no snapshot has been uploaded');
  const intact = file.length % PAGE === HASH && sha256(file.subarray(0, -HASH)).equals(file.subarray(-HASH));
  if (!intact && !skipHashCheck) throw new Error('the snapshot does not match its sha256');
  if (file.length < PAGE || file.readUInt32BE(0) !== MAGIC) throw new Error('invalid database');
  return file.subarray(HEADER, HEADER + file.readUInt32BE(4));
}
