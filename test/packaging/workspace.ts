import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { output } from '../support/programs.js';

export const root = join(import.meta.dirname, '../..');
export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
export const packages = readdirSync(join(root, 'packages'));
/** The CLI is the root package's bin, and no subpath of it. */
export const libraries = packages.filter((name) => name !== 'cli');

/** What a commit of the working tree would hold. */
export async function workingFiles() {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const { stdout } = await output('git', args, { cwd: root });
  return stdout.split('\0').filter((file) => file && existsSync(join(root, file)));
}
