import { createReadStream } from 'node:fs';
import { mkdir, readlink, realpath, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { TaloskitError, systemCode } from './errors.js';

export const MEBIBYTE = 1024 * 1024;

const FILE_FAULTS: Record<string, string | undefined> = {
  ENOENT: 'it does not exist',
  EACCES: 'permission is denied',
  EISDIR: 'it is a folder',
  ENOTDIR: 'part of its path is not a folder',
  ELOOP: 'its symbolic links form a loop',
  EROFS: 'the file system is read-only',
  ENOSPC: 'the disk is full',
};

/** The code is `not-found` only when nothing is at that path. */
export function fileError(verb: 'read' | 'write', path: string, error: unknown): TaloskitError {
  const code = systemCode(error) ?? 'unknown error';
  return new TaloskitError(`Cannot ${verb} ${path}: ${FILE_FAULTS[code] ?? code}.`, {
    code: code === 'ENOENT' ? 'not-found' : 'failed',
    hint: 'Check the path and its permissions.',
    cause: error,
  });
}

export function tooLargeError(file: string, maxBytes: number): TaloskitError {
  return new TaloskitError(`${file} is larger than the limit of ${maxBytes / MEBIBYTE} MiB.`, {
    code: 'invalid-input',
    hint: 'Check that it is the right file, or split it.',
  });
}

export async function readTextFile(path: string, maxBytes = MEBIBYTE): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: maxBytes })).catch((error: unknown) => {
    throw fileError('read', path, error);
  });
  if (bytes.length > maxBytes) throw tooLargeError(path, maxBytes);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new TaloskitError(`${path} is not UTF-8 text.`, { code: 'invalid-input', hint: 'Save it as UTF-8.' });
  }
}

/** Replaces the file in one step, readable by its owner alone. Missing folders are made, and a symbolic link stays. */
export async function writePrivateFile(path: string, content: string | Buffer): Promise<void> {
  const { default: writeFileAtomic } = await import('write-file-atomic');
  const existing = await stat(path).catch((error: unknown) => {
    if (systemCode(error) !== 'ENOENT') throw fileError('write', path, error);
  });
  // Renaming over a device such as /dev/null would destroy it.
  if (existing && !existing.isFile()) {
    throw new TaloskitError(`Cannot write ${path}: it is not a regular file.`, {
      code: 'failed',
      hint: 'Name a file.',
    });
  }
  try {
    const target = await followLinks(path);
    await mkdir(dirname(target), { recursive: true, mode: 0o700 });
    await writeFileAtomic(target, content, { mode: 0o600 });
  } catch (error) {
    throw fileError('write', path, error);
  }
}

/** Unlike `realpath`, it follows a link whose target is not there yet. */
async function followLinks(path: string): Promise<string> {
  const target = await readlink(path).catch(() => undefined);
  return target === undefined ? path : followLinks(resolve(await realpath(dirname(path)), target));
}
