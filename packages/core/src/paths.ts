import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { TaloskitError } from './errors.js';

/** A path as a user typed it, with `~` for their home. Throws for what would silently become an oddly named file. */
export function localPath(path: string, directory?: string): string {
  const scheme = /^[a-z][a-z\d+.-]+:\/\//i.exec(path)?.[0];
  const refusal = (message: string, hint: string) => new TaloskitError(message, { code: 'invalid-input', hint });
  // The rest of a URL may hold a token.
  if (scheme)
    throw refusal(`${scheme}… is a URL, but only local files work here.`, 'Name a file, and copy it yourself.');
  if (path === '-') throw refusal('"-" does not stand for standard input or output here.', 'Name a file.');
  if (path === '') throw refusal('The path is empty.', 'Name a file, and check the variable if it came from one.');
  const inHome = (it: string) => (/^~($|[\\/])/.test(it) ? join(homedir(), it.slice(1)) : it);
  const expanded = inHome(path);
  return directory === undefined || isAbsolute(expanded) ? expanded : join(inHome(directory), expanded);
}

/** The absolute `localPath`, unless a file is at the literal one: version 0.1 put secrets in a folder named `~`. */
export function storePath(path: string, directory = '.'): string {
  const literal = resolve(directory, path);
  return path !== '' && existsSync(literal) ? literal : resolve(localPath(path, directory));
}
