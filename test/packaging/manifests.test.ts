import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import ts from 'typescript';
import { libraries, packages, readJson, root } from './workspace.js';

const top = readJson(root, 'package.json');
const manifestOf = (name) => readJson(root, 'packages', name, 'package.json');
const isOurs = (name) => name.startsWith('@taloskit/');

function importsOf(name) {
  const folder = join(root, 'packages', name, 'src');
  const imported = readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith('.ts') && !/\.test\.ts$|(^|\/)testing\//.test(file))
    .flatMap((file) => ts.preProcessFile(readFileSync(join(folder, file), 'utf8')).importedFiles)
    .flatMap(({ fileName }) => /^(?!\.|node:)(@[^/]+\/)?[^/]+/.exec(fileName)?.[0] ?? []);
  return [...new Set(imported)].sort();
}

describe('the root manifest', () => {
  test("has the libraries' outside dependencies at the same ranges, and no others", () => {
    const ranges = (manifest) => Object.entries(manifest.dependencies).map((entry) => entry.join(' '));
    const wanted = libraries.flatMap((name) => ranges(manifestOf(name))).filter((name) => !isOurs(name));
    expect(ranges(top).sort()).toEqual([...new Set(wanted)].sort());
  });

  test('exports each library as the library does, and has the bin of the CLI', () => {
    const moved = (name, entry) => JSON.parse(JSON.stringify(entry).replaceAll('./dist/', `./dist/${name}/`));
    const wanted = libraries.flatMap((name) =>
      Object.entries(manifestOf(name).exports).map(([path, entry]) => [
        `./${name}${path.slice(1)}`,
        moved(name, entry),
      ]),
    );
    expect(top.exports).toEqual(Object.fromEntries(wanted));
    expect(Object.keys(top.bin)).toEqual(Object.keys(manifestOf('cli').bin));
  });
});

describe.each(packages)('the manifest of %s', (name) => {
  const { version, engines, dependencies, devDependencies: inlined = {} } = manifestOf(name);
  const siblings = Object.keys(dependencies).filter(isOurs);

  test('declares exactly what its sources import', () => {
    const declared = Object.keys({ ...dependencies, ...inlined }).filter((each) => !each.startsWith('@types/'));
    expect(declared.sort()).toEqual(importsOf(name));
  });

  test("agrees with the root's version and engines, and with its own project references", () => {
    expect({ version, engines }).toEqual({ version: top.version, engines: top.engines });
    expect(siblings.filter((sibling) => dependencies[sibling] !== top.version)).toEqual([]);
    const { references = [] } = readJson(root, 'packages', name, 'tsconfig.json');
    expect(references.map(({ path }) => path.replace('..', '@taloskit')).sort()).toEqual(siblings.sort());
  });
});

test('the lockfile holds integrity hashes, and no download address', () => {
  const installed = Object.entries(readJson(root, 'package-lock.json').packages).filter(
    ([path, { link }]) => path.includes('node_modules/') && !link,
  );
  expect(installed.length).toBeGreaterThan(0);
  expect(installed.filter(([, { resolved, integrity }]) => resolved || !integrity).map(([path]) => path)).toEqual([]);
});
