import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

export const root = join(import.meta.dirname, '../..');
export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
export const packages = readdirSync(join(root, 'packages'));
/** The CLI is the root package's bin, and no subpath of it. */
export const libraries = packages.filter((name) => name !== 'cli');
