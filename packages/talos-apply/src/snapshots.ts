import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { readFile, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { TaloskitError, checkOptions, fileError, localPath, systemCode, writePrivateFile } from '@taloskit/core';
import { checkSnapshot } from '@taloskit/talos-client';
import type { SecretsBundle } from '@taloskit/talos-config';
import { nextSnapshotName, surplusSnapshots } from './snapshot-names.js';

export interface PendingRestore {
  readonly snapshot: Buffer;
  /** Whether old etcd data may be wiped. False once they were empty: data after that is the restored cluster's. */
  readonly mayWipe: boolean;
}

export interface SnapshotKeeper {
  /** Returns where it is kept. */
  keep(snapshot: Buffer, reason: string): Promise<string>;
  /** Set before a restore begins and cleared after, so that an interrupted one resumes. */
  setAwaitingRestore(restore: PendingRestore | undefined): Promise<void>;
  awaitingRestore(): Promise<PendingRestore | undefined>;
}

/** An older mark is left over from a restore that was given up, and must not wipe today's cluster. */
const AWAITING_RESTORE_MS = 24 * 3600_000;

/**
 * Keeps one cluster's newest snapshots as 0600 files, each read back before it counts as kept. With `secrets` they are
 * encrypted, so that the folder alone reveals nothing.
 */
export function snapshotFolder(options: { path: string; secrets?: SecretsBundle }): SnapshotKeeper {
  checkOptions('snapshotFolder', options, { path: true, secrets: true });
  const [path, { secrets }] = [localPath(options.path), options];
  const awaiting = join(path, 'awaiting-restore.snapshot');
  const wipeMark = join(path, 'awaiting-wipe');
  async function write(file: string, snapshot: Buffer): Promise<void> {
    checkSnapshot(snapshot);
    await writePrivateFile(file, secrets ? seal(snapshot, secrets) : snapshot);
  }
  return {
    async keep(snapshot, reason) {
      const existing = await readdir(path).catch(() => []);
      const name = nextSnapshotName(existing, reason, Date.now());
      await write(join(path, name), snapshot);
      for (const old of surplusSnapshots(existing, name).map((it) => join(path, it))) {
        // One that does not open may be another cluster's. One that cannot be deleted is no reason to stop.
        await readSnapshot(old, secrets)
          .then(() => rm(old))
          .catch(() => undefined);
      }
      return join(path, name);
    },
    async setAwaitingRestore(restore) {
      await rm(wipeMark, { force: true });
      await (restore ? write(awaiting, restore.snapshot) : rm(awaiting, { force: true }));
      if (restore?.mayWipe) await writePrivateFile(wipeMark, '');
    },
    async awaitingRestore() {
      if (!(await isRecent(awaiting))) return undefined;
      return { snapshot: await readSnapshot(awaiting, secrets), mayWipe: await isRecent(wipeMark) };
    },
  };
}

async function isRecent(file: string): Promise<boolean> {
  const info = await stat(file).catch((error: unknown) => {
    if (systemCode(error) !== 'ENOENT') throw fileError('read', file, error);
  });
  return info !== undefined && Date.now() - info.mtimeMs < AWAITING_RESTORE_MS;
}

/** Reads a plain snapshot, or one that `snapshotFolder` encrypted, and checks its hash. */
export async function readSnapshot(path: string, secrets?: SecretsBundle): Promise<Buffer> {
  const content = await readFile(localPath(path)).catch((error: unknown) => {
    throw fileError('read', path, error);
  });
  try {
    const snapshot = secrets && content.subarray(0, SEALED.length).equals(SEALED) ? unseal(content, secrets) : content;
    checkSnapshot(snapshot);
    return snapshot;
  } catch (cause) {
    throw new TaloskitError(`${path} is damaged, is not an etcd snapshot, or was encrypted for another cluster.`, {
      code: 'invalid-input',
      hint: 'Use a file written by `taloskit etcd snapshot`, or one of the automatic snapshots.',
      cause,
    });
  }
}

// A stored format: this header, a 12-byte nonce, the 16-byte tag, then AES-256-GCM of the snapshot.
const SEALED = Buffer.from('taloskit-snapshot-1\n');
const [NONCE_END, TAG_END] = [SEALED.length + 12, SEALED.length + 28];

function keyOf(secrets: SecretsBundle): Buffer {
  return Buffer.from(hkdfSync('sha256', secrets.reveal().certs.etcd.key, '', SEALED, 32));
}

function seal(snapshot: Buffer, secrets: SecretsBundle): Buffer {
  const nonce = randomBytes(12);
  const cipher = createCipheriv('aes-256-gcm', keyOf(secrets), nonce);
  const body = [cipher.update(snapshot), cipher.final()];
  return Buffer.concat([SEALED, nonce, cipher.getAuthTag(), ...body]);
}

function unseal(content: Buffer, secrets: SecretsBundle): Buffer {
  const decipher = createDecipheriv('aes-256-gcm', keyOf(secrets), content.subarray(SEALED.length, NONCE_END));
  decipher.setAuthTag(content.subarray(NONCE_END, TAG_END));
  return Buffer.concat([decipher.update(content.subarray(TAG_END)), decipher.final()]);
}
