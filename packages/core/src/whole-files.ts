// Every file is first written whole as a draft beside its place, and then given its name in one step.
import { randomBytes } from 'node:crypto';
import { chown, link, lstat, mkdir, open, readdir, readlink, realpath, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TaloskitError, systemCode } from './errors.js';
import { fileError } from './files.js';

export interface WriteOptions {
  /** For a file with no secret, which gets the usual permissions. Default: only its owner can read it. */
  readonly isPublic?: boolean;
}

type Content = string | Uint8Array;

const DRAFT = /^\.(.*)\.[0-9a-f]{12}\.tmp$/;

/** Replaces the file in one step, readable by its owner alone. Missing folders are made, and a symbolic link stays. */
export function writePrivateFile(path: string, content: Content): Promise<void> {
  return explained(path, async () => {
    const target = await replaceableTarget(path);
    await withDraft(target, content, {}, (draft) => replace(draft, target));
  });
}

/** Gives false, having changed nothing, if something is at this path already. */
export function createFile(path: string, content: Content, options: WriteOptions = {}): Promise<boolean> {
  return explained(path, async () => {
    if (await isTaken(path)) return false;
    return withDraft(path, content, options, async (draft) => {
      try {
        // Unlike a rename, a hard link never replaces a file.
        await link(draft, path);
        return true;
      } catch (error) {
        if (await isTaken(path)) return false;
        throw error;
      }
    });
  });
}

/**
 * Replaces the file only while `isExpected` holds, among all processes that replace it in this way.
 *
 * There is no lock for a killed process to leave behind. A writer makes its draft, deletes the drafts of all others,
 * and only then checks the file. So of two writers, one either sees the other's result or takes away its draft.
 */
export function replaceFileIf(
  isExpected: () => Promise<boolean>,
  path: string,
  content: Content,
  options: WriteOptions = {},
): Promise<boolean> {
  return explained(path, async () => {
    const target = await replaceableTarget(path);
    const publish = async (draft: string) => {
      await removeRivalDrafts(target, draft);
      if (!(await isExpected())) return false;
      try {
        await replace(draft, target);
        return true;
      } catch (error) {
        if (systemCode(error) === 'ENOENT') return false;
        throw error;
      }
    };
    for (let attempt = 1; await isExpected(); attempt++) {
      if (await withDraft(target, content, options, publish)) return true;
      await sleep(Math.random() * Math.min(5 * 2 ** attempt, 2000));
    }
    return false;
  });
}

async function withDraft<T>(
  path: string,
  content: Content,
  { isPublic }: WriteOptions,
  publish: (draft: string) => Promise<T>,
): Promise<T> {
  const folder = dirname(path);
  const draft = join(folder, `.${basename(path)}.${randomBytes(6).toString('hex')}.tmp`);
  await mkdir(folder, { recursive: true, mode: isPublic ? 0o777 : 0o700 });
  const file = await open(draft, 'wx', isPublic ? 0o666 : 0o600);
  try {
    try {
      // Unlike `write`, it goes on after a short write, and so meets the error.
      await file.writeFile(content);
      await file.sync();
    } finally {
      await file.close();
    }
    const result = await publish(draft);
    await flushFolder(folder);
    return result;
  } finally {
    await rm(draft, { force: true });
  }
}

async function replace(draft: string, target: string): Promise<void> {
  // Under sudo, a user's file stays theirs. Anyone else is refused, and owns the new file.
  await stat(target)
    .then(({ uid, gid }) => chown(draft, uid, gid))
    .catch(() => undefined);
  await rename(draft, target);
}

async function removeRivalDrafts(target: string, own: string): Promise<void> {
  const names = await readdir(dirname(target));
  const rivals = names.filter((name) => DRAFT.exec(name)?.[1] === basename(target) && name !== basename(own));
  await Promise.all(rivals.map((name) => rm(join(dirname(target), name), { force: true })));
}

/** So that the file's name outlasts a power cut. Windows and some network file systems cannot do it. */
async function flushFolder(path: string): Promise<void> {
  try {
    const folder = await open(path, 'r');
    await folder.sync().finally(() => folder.close());
  } catch (error) {
    if (!['EACCES', 'EINVAL', 'EISDIR', 'ENOTSUP', 'EPERM'].includes(systemCode(error) ?? '')) throw error;
  }
}

async function replaceableTarget(path: string): Promise<string> {
  const existing = await stat(path).catch((error: unknown) => {
    if (systemCode(error) !== 'ENOENT') throw error;
  });
  // Renaming over a device such as /dev/null would destroy it.
  if (existing && !existing.isFile()) {
    throw new TaloskitError(`Cannot write ${path}: it is not a regular file.`, {
      code: 'failed',
      hint: 'Name a file.',
    });
  }
  return followLinks(path);
}

/** Unlike `realpath`, it follows a link whose target is not there yet. */
async function followLinks(path: string): Promise<string> {
  const target = await readlink(path).catch(() => undefined);
  return target === undefined ? path : followLinks(resolve(await realpath(dirname(path)), target));
}

const isTaken = (path: string) => lstat(path).then(Boolean, () => false);

function explained<T>(path: string, write: () => Promise<T>): Promise<T> {
  return write().catch((error: unknown) => {
    throw error instanceof TaloskitError ? error : fileError('write', path, error);
  });
}
