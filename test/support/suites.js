// Which suite runs which tests. TALOSKIT_TEST_SUITE names one; without it, every test runs.
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '../..');

/** These take whole files, by the start of their paths. `quick` and `moto` share the other files, test by test. */
const PATHS = {
  safety: ['test/safety/'],
  survival: ['test/survival/'],
  conformance: ['test/conformance/', 'test/kubernetes/kubernetes.test.ts', 'test/hcloud/conformance.test.ts'],
  boot: ['test/boot/'],
  packaging: [
    'test/packaging/install.test.ts',
    'test/compatibility/',
    'test/examples/scripts.test.ts',
    'test/examples/smoke.test.ts',
    'test/examples/start.test.ts',
  ],
};

export const SLOW_SUITES = ['moto', ...Object.keys(PATHS)];

/** In the title of each `describe` that needs moto. */
export const MOTO_TAG = '(needs moto)';

/** The moto suite loads only the files that say one of these words. */
const mentionsMoto = (file) => /moto_server|onEachCloud/.test(readFileSync(file, 'utf8'));

const ownerOf = (file) =>
  Object.keys(PATHS).find((suite) => PATHS[suite].some((path) => file.startsWith(join(root, path)))) ?? 'quick';

/** The jest options that select a suite. */
export function selectionOf(suite) {
  if (!suite) return { testMatch: ['**/*.test.ts'] };
  if (!['quick', ...SLOW_SUITES].includes(suite)) throw new Error(`There is no test suite "${suite}".`);
  const files = ['test', ...readdirSync(join(root, 'packages')).map((name) => `packages/${name}/src`)]
    .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((file) => join(root, folder, file)))
    .filter((file) => file.endsWith('.test.ts'));
  const exactly = (chosen) => chosen.map((file) => `^${literal(file)}$`);
  if (suite !== 'moto') return { testRegex: exactly(files.filter((file) => ownerOf(file) === suite)) };
  return {
    testRegex: exactly(files.filter((file) => ownerOf(file) === 'quick' && mentionsMoto(file))),
    testNamePattern: literal(MOTO_TAG),
  };
}

const literal = (text) => text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');

/** Whether the suite that is running leaves this file's tests on moto to the moto suite. */
export function leavesToMoto(file) {
  if (process.env.TALOSKIT_TEST_SUITE !== 'quick') return false;
  if (!mentionsMoto(file)) throw new Error('No suite would run these tests on moto: name moto_server in this file.');
  return true;
}
