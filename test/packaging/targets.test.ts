import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, matchesGlob } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { output } from '../support/programs.js';
import { SLOW_SUITES, selectionOf } from '../support/suites.js';
import { packages, readJson, root, workingFiles } from './workspace.js';

let scratch, projects, files;
beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'taloskit-nx-'));
  const env = { ...process.env, NX_CACHE_DIRECTORY: join(scratch, 'cache'), NX_WORKSPACE_DATA_DIRECTORY: scratch };
  const { stdout } = await output(join(root, 'node_modules/.bin/nx'), ['graph', '--print'], { cwd: root, env });
  projects = Object.values(JSON.parse(stdout).graph.nodes).map(({ data }) => data);
  files = await workingFiles();
});
afterAll(() => rm(scratch, { recursive: true }));

test('every package, and the root, can be built, linted, type-checked and tested', () => {
  const targets = Object.fromEntries(projects.map(({ name, targets }) => [name, Object.keys(targets)]));
  const usual = ['build', 'lint', 'typecheck', 'test'];
  expect(targets).toEqual({
    ...Object.fromEntries(packages.map((name) => [`@taloskit/${name}`, expect.arrayContaining(usual)])),
    taloskit: expect.arrayContaining([...usual, ...SLOW_SUITES]),
  });
});

test('every declared input matches a file', () => {
  const { namedInputs } = readJson(root, 'nx.json');
  const expand = (input) => namedInputs[input.replace(/^\^/, '')]?.flatMap(expand) ?? [input];
  const patterns = projects.flatMap((project) =>
    Object.values(project.targets)
      .flatMap(({ inputs = [] }) => inputs.filter((input) => typeof input === 'string').flatMap(expand))
      .filter((pattern) => !pattern.startsWith('!'))
      .map((pattern) => join(pattern.replace('{workspaceRoot}', '.').replace('{projectRoot}', project.root))),
  );
  expect(patterns).toContain('tools/bundle.js');
  expect([...new Set(patterns)].filter((pattern) => !files.some((file) => matchesGlob(file, pattern)))).toEqual([]);
});

test('every test file is in one suite, and the moto suite takes its tests from the quick one', () => {
  const selections = ['quick', ...SLOW_SUITES].map((suite) => [suite, selectionOf(suite).testRegex]);
  const suitesOf = (file) =>
    selections
      .filter(([, patterns]) => patterns.some((pattern) => new RegExp(pattern).test(join(root, file))))
      .map(([suite]) => suite);
  const found = new Set(files.filter((file) => file.endsWith('.test.ts')).map((file) => suitesOf(file).join(' and ')));
  expect(found).toEqual(new Set(['quick', 'quick and moto', 'safety', 'survival', 'conformance', 'boot', 'packaging']));
});
