// An Nx plugin that gives each folder of packages/, and the root, its targets. A package declares none itself.
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { SLOW_SUITES } from '../test/support/suites.js';

const root = join(import.meta.dirname, '..');
const atRoot = (...paths) => paths.map((path) => `{workspaceRoot}/${path}`);
const inTurn = (...commands) => ({ executor: 'nx:run-commands', options: { commands, parallel: false } });

const packages = readdirSync(join(root, 'packages'));
/** These have end-to-end tests of their own, in test/NAME. */
const testedOutside = packages.filter((name) => existsSync(join(root, 'test', name)));

// Only builds are cached. The inputs of the other targets tell `nx affected` what to run.
const jest = (suite, ...args) => ({
  executor: 'nx:run-commands',
  options: { command: ['npm run --silent jest --', ...args].join(' '), env: { TALOSKIT_TEST_SUITE: suite } },
  // These two have few files. The others fill every core, and a second suite beside them would run into time limits.
  parallelism: ['survival', 'packaging'].includes(suite),
  inputs: ['default', '^default', ...atRoot('jest.config.js', 'test/support/**/*')],
});
const NEEDS_DIST = { dependsOn: [{ projects: 'taloskit', target: 'build' }] };
const DECLARATIONS = { dependentTasksOutputFiles: '**/*.d.ts', transitive: true };
const LINT_INPUTS = ['default', ...atRoot('eslint.config.js', '.prettierrc.json')];

function packageProject(name) {
  const folder = `packages/${name}`;
  const isBundled = name === 'hcloud';
  const isTestedOutside = testedOutside.includes(name);
  const test = jest('quick', `${folder}/`, ...(isTestedOutside ? [`test/${name}/`] : []));
  if (isTestedOutside) test.inputs.push(...atRoot(`test/${name}/**/*`, 'packages/sandbox/src/**/*'));
  return {
    targets: {
      build: {
        ...inTurn(`tsc -p ${folder}`, ...(isBundled ? [`node tools/bundle.js ${name}`] : [])),
        dependsOn: ['^build'],
        inputs: ['sources', DECLARATIONS, ...(isBundled ? atRoot('tools/bundle.js') : [])],
        outputs: ['{projectRoot}/dist'],
        cache: true,
      },
      typecheck: {
        command: `tsc -p ${folder} --noEmit --composite false --tsBuildInfoFile null`,
        dependsOn: ['^build'],
      },
      lint: { ...inTurn(`eslint ${folder}`, `prettier --check --log-level warn ${folder}`), inputs: LINT_INPUTS },
      test: { ...test, ...(name === 'cli' && NEEDS_DIST) },
    },
  };
}

function rootProject() {
  const others = "--ignore-pattern 'packages/**'";
  const elsewhere = ['packages', ...testedOutside.map((name) => `test/${name}`)].map((path) => `'<rootDir>/${path}/'`);
  return {
    implicitDependencies: packages.map((name) => `@taloskit/${name}`),
    targets: {
      // Not cached: restoring dist/ would replace files that a command may be running from.
      build: {
        ...inTurn('node tools/assemble.js', 'node tools/bundle.js cli', 'tsc -p examples'),
        dependsOn: ['^build'],
      },
      typecheck: { command: 'tsc -p tsconfig.json' },
      lint: {
        ...inTurn(`eslint . ${others}`, "prettier --check --log-level warn . '!packages'"),
        inputs: LINT_INPUTS,
      },
      test: { ...jest('quick', ...elsewhere.map((path) => `--testPathIgnorePatterns=${path}`)), ...NEEDS_DIST },
      ...Object.fromEntries(
        SLOW_SUITES.map((suite) => [suite, { ...jest(suite), ...(suite !== 'boot' && NEEDS_DIST) }]),
      ),
    },
  };
}

export const createNodes = [
  '{package.json,packages/*/package.json}',
  (manifests) =>
    manifests.map((manifest) => {
      const folder = dirname(manifest);
      return [manifest, { projects: { [folder]: folder === '.' ? rootProject() : packageProject(basename(folder)) } }];
    }),
];
