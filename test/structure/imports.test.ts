import { readFileSync, readdirSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from '@jest/globals';
import ts from 'typescript';

const packages = join(import.meta.dirname, '../../packages');

/** The text of every source but the tests and their support, by its path below packages/. */
function readSources(): Record<string, string> {
  const paths = readdirSync(packages)
    .flatMap((name) => readdirSync(join(packages, name, 'src'), { recursive: true }).map((at) => `${name}/src/${at}`))
    .filter((path) => path.endsWith('.ts') && !/\.test\.ts$|\/testing\//.test(path));
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(packages, path), 'utf8')]));
}

/** The sources that a file imports or re-exports: statically, dynamically or only for their types. */
function importsOf(path: string, text: string): string[] {
  return ts.preProcessFile(text).importedFiles.flatMap(({ fileName }) => {
    if (fileName.startsWith('.')) return posix.join(posix.dirname(path), fileName.replace(/\.js$/, '.ts'));
    const [, sibling] = /^@taloskit\/([^/]+)$/.exec(fileName) ?? [];
    return sibling ? `${sibling}/src/index.ts` : [];
  });
}

/** At least one circle from each group of files that import each other, as "a > b > a". */
function circlesIn(sources: Record<string, string>): string[] {
  const circles: string[] = [];
  const visited = new Set<string>();
  function visit(path: string, trail: readonly string[]): void {
    if (trail.includes(path)) circles.push([...trail.slice(trail.indexOf(path)), path].join(' > '));
    if (visited.has(path)) return;
    visited.add(path);
    // An import that led nowhere could hide a circle.
    if (!(path in sources)) throw new Error(`${trail.at(-1)} imports ${path}, which is not a source.`);
    for (const imported of new Set(importsOf(path, sources[path]))) visit(imported, [...trail, path]);
  }
  for (const path of Object.keys(sources)) visit(path, []);
  return circles;
}

test('no source of any package is part of an import circle', () => {
  const sources = readSources();

  expect(Object.keys(sources)).toContain('core/src/index.ts');
  expect(circlesIn(sources)).toEqual([]);
});

test.each([
  "import { a } from '../index.js';",
  "import '../index.js';",
  "import type { A } from '../index.js';",
  "export * from '../index.js';",
  "export type { A } from '../index.js';",
  "const load = () => import('../index.js');",
  "type A = import('../index.js').A;",
  "import { a } from '@taloskit/a';",
])('a circle is found when it is closed by: %s', (statement) => {
  const sources = { 'a/src/index.ts': "export { b } from './inner/b.js';", 'a/src/inner/b.ts': statement };

  expect(circlesIn(sources)).toEqual(['a/src/index.ts > a/src/inner/b.ts > a/src/index.ts']);
});

test('two ways to the same file are not a circle', () => {
  const sources = { 'a.ts': "import './b.js'; import './c.js';", 'b.ts': "import './c.js';", 'c.ts': '' };

  expect(circlesIn(sources)).toEqual([]);
});
