// Everything happens in a copy of the working tree, so the checkout's dist is never rebuilt under other tests.
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { describeWithJudges, judge } from '../support/judges.js';
import { output } from '../support/programs.js';
import { npmRunner } from './npm.js';
import { libraries, packages, readJson, root, workingFiles } from './workspace.js';

jest.setTimeout(15 * 60_000);

let scratch, copy, npm;
beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'taloskit-packaging-'));
  copy = join(scratch, 'copy');
  npm = await npmRunner(scratch);
  for (const file of await workingFiles()) await cp(join(root, file), join(copy, file));
  const git = (...args) => output('git', args, { cwd: copy, env: { PATH: process.env.PATH, HOME: scratch } });
  await git('init');
  await git('add', '.');
  await git('-c', 'user.name=Test', '-c', 'user.email=test@example.invalid', 'commit', '--message', 'Copy');
});
afterAll(() => rm(scratch, { recursive: true, force: true }));

/** Slow work that several tests need, done for the first that asks. */
function shared(work) {
  let result;
  return () => (result ??= work());
}

const tool = (name, args, cwd) => output(join(root, 'node_modules/.bin', name), args, { cwd, env: process.env });

const built = shared(async () => {
  // Without `prepare`, so that nx builds from nothing. The git URL covers `prepare`.
  await npm(copy, 'ci', '--include=dev', '--ignore-scripts');
  return npm(copy, 'run', 'build');
});

const tarballs = shared(async () => {
  await built();
  const flags = ['--ignore-scripts', '--json', '--workspaces', '--include-workspace-root'];
  const { stdout } = await npm(copy, 'pack', ...flags, '--pack-destination', scratch);
  return Object.fromEntries(
    Object.values(JSON.parse(stdout)).map(({ name, filename, files }) => [
      name,
      { path: join(scratch, filename), files: files.map(({ path }) => path) },
    ]),
  );
});

const consumer = (name, sources) =>
  shared(async () => {
    const cwd = join(scratch, name);
    await cp(join(copy, 'examples'), join(cwd, 'examples'), { recursive: true });
    await writeFile(join(cwd, 'package.json'), JSON.stringify({ name, private: true }));
    await npm(cwd, 'install', ...(await sources()));
    return cwd;
  });

const fromTarball = consumer('tarball', async () => [(await tarballs()).taloskit.path]);
const fromGit = consumer('git', () => [`git+${pathToFileURL(copy)}`]);
const fromPackages = consumer('packages', async () => {
  const all = await tarballs();
  // The other two routes already compile ssh2's optional add-on.
  return ['--ignore-scripts', ...packages.map((name) => all[`@taloskit/${name}`].path)];
});

/** The consumer's script as `main-job.mjs` and `main-job.cjs`, compiled strictly with every library's declarations. */
async function compile(cwd, prefix) {
  const job = await readFile(join(import.meta.dirname, 'consumer/main-job.ts'), 'utf8');
  const everyLibrary = libraries.map((name, index) => `export * as library${index} from 'taloskit/${name}';\n`);
  const source = [job, ...everyLibrary].join('').replaceAll("'taloskit/", `'${prefix}/`);
  await mkdir(join(cwd, 'src'), { recursive: true });
  for (const extension of ['mts', 'cts']) await writeFile(join(cwd, `src/main-job.${extension}`), source);
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', lib: ['es2023'], types: ['node'] };
  await writeFile(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: ['src'] }));
  await tool('tsc', [], cwd);
}

async function expectScriptsToRun(cwd, node) {
  for (const script of ['src/main-job.mjs', 'src/main-job.cjs']) {
    const { stdout, stderr } = await output(node, [script], { cwd, env: process.env });
    expect({ script, stderr, ...JSON.parse(stdout) }).toEqual({
      script,
      stderr: '',
      ready: 2,
      changes: [],
      oneCore: true,
      left: [],
    });
  }
}

/** Runs the bin by its link and its shebang, with `programs` first on the PATH. */
async function expectBinToDeploy(cwd, example, ...programs) {
  const env = { ...process.env, PATH: [...programs.map(dirname), process.env.PATH].join(delimiter) };
  const args = ['apply', '--sandbox', '-f', `examples/${example}.yaml`];
  const { stdout, stderr } = await output(join(cwd, 'node_modules/.bin/taloskit'), args, { cwd, env });
  expect(stdout).toMatch(/is healthy/);
  expect(stderr).not.toMatch(/\(node:\d+\)|\wWarning\b/);
}

describe('`npm run build`', () => {
  test('builds every package, and then takes them all from its cache', async () => {
    expect((await built()).stdout).not.toMatch(/\[local cache]/);
    await rm(join(copy, 'packages/hcloud/dist'), { recursive: true });

    const { stdout } = await npm(copy, 'run', 'build');

    expect(stdout.match(/:build +\[(local cache|existing outputs)/g)).toHaveLength(packages.length);
    expect(existsSync(join(copy, 'packages/hcloud/dist/THIRD-PARTY-NOTICES.txt'))).toBe(true);
  });
});

describe.each(['taloskit', ...packages.map((name) => `@taloskit/${name}`)])('the tarball of %s', (name) => {
  test('holds only what was built, and passes publint and attw', async () => {
    const { path, files } = (await tarballs())[name];
    const belongs = (file) => /^(package\.json|README\.md|dist\/.*\.(c?js|d\.ts|txt))$/.test(file);
    expect(files.filter((file) => !belongs(file) || /\.test\.|\/testing\//.test(file))).toEqual([]);
    await tool('publint', ['run', path, '--strict'], scratch);
    await tool('attw', [path, '--profile', 'esm-only', '--no-definitely-typed'], scratch);
  });
});

const compiled = (installed, prefix) =>
  shared(async () => {
    const cwd = await installed();
    await compile(cwd, prefix);
    return cwd;
  });
const compiledFromTarball = compiled(fromTarball, 'taloskit');

describe.each([
  ['the root tarball', fromTarball, compiledFromTarball, 'taloskit/dist/hcloud'],
  ['a git URL', fromGit, compiled(fromGit, 'taloskit'), 'taloskit/dist/hcloud'],
  ["the packages' own tarballs", fromPackages, compiled(fromPackages, '@taloskit'), '@taloskit/hcloud/dist'],
])('an install from %s', (_, installed, withScripts, hcloud) => {
  test('gives a bin that deploys the multi-region example', async () => {
    await expectBinToDeploy(await installed(), 'multi-region', process.execPath);
  });

  test('gives typed libraries that run a cluster, by import and by require', async () => {
    await expectScriptsToRun(await withScripts(), process.execPath);
  });

  test('brings axios 1 and the notices of what is inlined, but not hcloud-js', async () => {
    const cwd = await installed();
    const tree = Object.entries(readJson(cwd, 'package-lock.json').packages);
    const versions = (name) => tree.filter(([path]) => path.endsWith(`/${name}`)).map(([, { version }]) => version);
    expect(versions('axios')).toEqual([expect.stringMatching(/^1\./)]);
    expect(versions('hcloud-js')).toEqual([]);

    const folder = join(cwd, 'node_modules', hcloud);
    const bundle = await readFile(join(folder, 'transport.js'), 'utf8');
    const inlined = new Set([...bundle.matchAll(/^\/\/ .*node_modules\/([^/]+)\//gm)].map(([, name]) => name));
    const notices = await readFile(join(folder, 'THIRD-PARTY-NOTICES.txt'), 'utf8');
    expect(inlined).toContain('hcloud-js');
    expect(inlined).not.toContain('axios');
    for (const name of inlined) expect(notices).toMatch(new RegExp(`^${name} \\d.*\\n\\n[^]*?Copyright`, 'm'));
  });
});

for (const node of ['node-oldest', 'node-current']) {
  describeWithJudges([node], `the root tarball on ${node}`, () => {
    test('runs the main job with no warning', async () => {
      const cwd = await compiledFromTarball();
      await expectBinToDeploy(cwd, 'multi-region', judge(node));
      await expectScriptsToRun(cwd, judge(node));
    });
  });

  describeWithJudges([node, 'moto_server'], `the root tarball on ${node}, with AWS`, () => {
    test('deploys with no warning from the SDK', async () => {
      await expectBinToDeploy(await fromTarball(), 'aws-single-node', judge(node), judge('moto_server'));
    });
  });
}
