import { randomUUID } from 'node:crypto';
import { link, lstat, mkdir, open, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join, sep } from 'node:path';
import { TaloskitError, fileError, systemCode } from '@taloskit/core';

const OWN_FOLDER = '.taloskit';

/** Whether nothing is at this absolute path. A link that leads nowhere, as to a disk not mounted, is an error. */
export async function isAbsent(path: string): Promise<boolean> {
  const exists = (statOf: typeof stat, at: string) =>
    statOf(at).then(
      () => true,
      (error: unknown) => {
        if (systemCode(error) === 'ENOENT') return false;
        throw fileError('read', path, error);
      },
    );
  let nearest = path;
  while (!(await exists(lstat, nearest)) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  if (await exists(stat, nearest)) return nearest !== path;
  throw new TaloskitError(`Cannot read ${path}: ${nearest} leads nowhere.`, {
    code: 'failed',
    hint: 'Mount or restore what it points to.',
  });
}

/** Gives false if something is at this absolute path already. */
export async function createPrivateFile(path: string, text: string): Promise<boolean> {
  const folders = dirname(path).split(sep);
  const depth = folders.lastIndexOf(OWN_FOLDER) + 1;
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    // First, so that git never sees the keys.
    if (depth > 0) await createAtomically(join(folders.slice(0, depth).join(sep), '.gitignore'), '*\n');
    return await createAtomically(path, text);
  } catch (error) {
    throw fileError('write', path, error);
  }
}

/** A hard link appears whole or not at all and, unlike a rename, never replaces a file. */
async function createAtomically(path: string, text: string): Promise<boolean> {
  const temporary = join(dirname(path), `.${basename(path)}.${randomUUID()}.tmp`);
  try {
    await writeFile(temporary, text, { flag: 'wx', mode: 0o600, flush: true });
    await link(temporary, path);
  } catch (error) {
    if (systemCode(error) === 'EEXIST') return false;
    throw error;
  } finally {
    await rm(temporary, { force: true });
  }
  await flushFolder(dirname(path));
  return true;
}

/** Servers are about to be given these keys, so the file's name must outlast a power cut. */
async function flushFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}
