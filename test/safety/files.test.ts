import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import * as cluster from '@taloskit/cluster';
import { ageStore, fileStore, loadOrCreateSecrets } from '@taloskit/secret-store';
import { generateIdentity } from 'age-encryption';
import { workspace } from '../support/cli.js';
import { withFullDisk } from '../support/full-disk.js';
import { deployed, seeded, specOf, until, worker } from '../support/rig.js';

const quickKeys = { serviceAccountKey: 'p256' };
const BIN = resolve('dist/cli/bin.cjs');

function project(spec = specOf([[1, 1]]), env = {}) {
  const space = workspace(env);
  space.write('cluster.yaml', spec);
  const git = (...args) =>
    execFileSync('git', args, { cwd: space.folder, env: { PATH: process.env.PATH }, stdio: 'pipe' }).toString();
  return {
    ...space,
    /** A line of bash, in which `ulimit -f` counts KiB. */
    shell: (line) =>
      space.launch('bash', ['-c', `taloskit() { "${process.execPath}" -- "${BIN}" "$@"; }; ${line}`]).ended,
    giveKeys: () => loadOrCreateSecrets(fileStore({ path: space.path('.taloskit/demo/secrets.yaml') }), quickKeys),
    list: (folder = '.') => fs.readdirSync(space.path(folder)).sort(),
    staged: () => (git('init'), git('add', '-A'), git('ls-files').split('\n').filter(Boolean)),
  };
}

/** The project of a rig's cluster, for the CLI. */
function projectOf(rig) {
  const space = project(rig.spec, rig.sandbox.env);
  fs.cpSync(join(rig.directory, '.taloskit'), space.path('.taloskit'), { recursive: true });
  return space;
}

const failure = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

describe('render', () => {
  test.each(['rendered', '.'])('--out %s never lets git stage the keys', async (out) => {
    const space = project();
    await space.giveKeys();
    const { files } = await space.json(`render --out ${out}`);
    space.write(`${out}/notes.yaml`, 'mine');

    expect(space.read(files[0])).toContain((await space.giveKeys()).reveal().certs.os.key);
    const expected = [join(out, '.gitignore'), join(out, 'notes.yaml'), 'cluster.yaml'];
    expect(space.staged()).toEqual(expected.sort());
  });

  test('with throw-away keys can be committed, and then never gets the real ones', async () => {
    const space = project();
    const { files } = await space.json('render --out rendered');
    expect(space.staged()).toEqual(['cluster.yaml', ...files]);
    const before = files.map(space.read);

    await space.giveKeys();
    expect(await space.run('render --out rendered')).toMatchObject(failure('git tracks'));
    expect(files.map(space.read)).toEqual(before);
  });
});

test("no command overwrites a file of the user's", async () => {
  const space = project();
  const own = { [`patches/${worker(1)}.yaml`]: 'version: v1alpha1\nmachine: {}\n', '.env': 'HCLOUD_TOKEN=mine\n' };
  for (const [name, text] of Object.entries(own)) space.write(name, text);
  for (const command of ['render --out patches', 'sandbox -o .env']) {
    expect(await space.run(command)).toMatchObject(failure('was left alone'));
  }
  expect([Object.keys(own).map(space.read), space.list('patches').length]).toEqual([Object.values(own), 1]);
});

test('where a file cannot grow, offline commands fail and leave what was there', async () => {
  const space = project();
  await space.json('init -f starter.yaml');
  const { files } = await space.json('render --out out');
  const state = () => [space.list(), space.list('out'), ...[...files, 'cluster.schema.json'].map(space.read)];
  const before = state();
  for (const command of ['render --out out', 'init -f other.yaml']) {
    expect(await space.shell(`ulimit -f 1; taloskit ${command}`)).toMatchObject(failure('limit on the size'));
  }
  expect(await space.shell('ulimit -f 0; taloskit sandbox')).toMatchObject(failure('limit on the size'));
  expect(state()).toEqual(before);

  // The rules for git pass the limit in the middle of a line.
  const rules = `${'#'.repeat(970)}\n`;
  space.write('.gitignore', rules);
  expect(await space.shell('ulimit -f 1; taloskit sandbox')).toMatchObject(failure('limit on the size'));
  expect(space.read('.gitignore')).toBe(rules);
});

test.each([
  'taloskit graph > /dev/full',
  'taloskit --version > /dev/full',
  'ulimit -f 1; taloskit --help > cut.txt',
  'taloskit render -o out > /dev/null; ulimit -f 1; taloskit patch out/*worker* empty.yaml > cut.yaml',
])('`%s` fails', async (line) => {
  const space = project();
  space.write('empty.yaml', { machine: {} });
  expect(await space.shell(line)).toMatchObject(failure('The output is incomplete'));
});

test('a URL or "-" is refused wherever a path goes, and nothing is made of it', async () => {
  const space = project();
  const commands = ['etcd snapshot PATH', 'kubeconfig -o PATH', 'render -o PATH', 'sandbox -o PATH', 'patch PATH PATH'];
  for (const command of [...commands, 'init -f PATH']) {
    expect(await space.run(command.replaceAll('PATH', 's3://bucket/x.yaml'))).toMatchObject(failure('s3://… is a URL'));
  }
  expect(await space.run('etcd snapshot -')).toMatchObject(failure('standard input or output'));
  expect(space.list()).toEqual(['cluster.yaml']);

  for (const more of [
    { secrets: { store: 'file', path: 's3://bucket/x' } },
    { manifests: ['https://example.com/x'] },
  ]) {
    space.write('cluster.yaml', { ...specOf([[1, 1]]), ...more });
    expect((await space.run('validate')).stderr).toMatch(/cluster\.yaml:\d+:\d+: \S+ cannot be used\. \S+ is a URL/);
  }
});

test('every path in a cluster file, and in a flag, may start with ~', async () => {
  const rig = await seeded(specOf([[1, 0]]));
  const { HCLOUD_ENDPOINT, HCLOUD_TOKEN } = rig.sandbox.env;
  const space = project({}, { HCLOUD_ENDPOINT, HCLOUD_TOKEN });
  const secrets = { store: 'age', path: '~/secrets.age', identityFile: '~/key.txt' };
  space.write('key.txt', await generateIdentity());
  await loadOrCreateSecrets(
    ageStore({ path: space.path('secrets.age'), identityFile: space.path('key.txt') }),
    quickKeys,
  );
  space.write('patch.yaml', { machine: { sysctls: { 'vm.swappiness': '1' } } });
  space.write('objects.yaml', { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'web' } });
  space.write('prod/cluster.yaml', {
    ...rig.spec,
    secrets,
    patches: { all: ['~/patch.yaml'] },
    manifests: ['~/objects.yaml'],
  });

  expect(await space.run('plan --file=~/prod/cluster.yaml')).toMatchObject({ code: 2 });
  space.write('key.txt', await generateIdentity());
  expect(await space.run('plan --file=~/prod/cluster.yaml')).toMatchObject(
    failure(`a key in ${space.path('key.txt')}`),
  );
});

test('backups and credentials survive a full disk, and stay out of git', async () => {
  const rig = await deployed(specOf([[1, 0]]));
  const space = projectOf(rig);
  space.staged();
  const commands = { backup: 'etcd snapshot', kube: 'kubeconfig --out', talos: 'talosconfig --out' };
  for (const [file, command] of Object.entries(commands)) {
    await space.json(`${command} ${file}`);
    const before = fs.readFileSync(space.path(file));
    const result = await space.shell(`ulimit -f 1; taloskit ${command} ${file}`);
    expect(result).toMatchObject({ ...failure(`Cannot write ${file}`), stdout: '' });
    expect(fs.readFileSync(space.path(file))).toEqual(before);
  }
  expect(await space.shell('taloskit kubeconfig > /dev/full')).toMatchObject(failure('incomplete'));
  expect(space.staged()).toEqual(['cluster.yaml']);

  const tracked = space.path('cluster.yaml');
  fs.rmSync(tracked);
  await expect(cluster.kubeconfig(rig.spec, { ...rig.options, out: tracked })).rejects.toThrow('git tracks');
  await expect(cluster.etcdSnapshot(rig.spec, tracked, rig.options)).rejects.toThrow('git tracks');

  rig.spec.talos.version = 'v1.13.9';
  await expect(withFullDisk(rig.directory, rig.apply, 1000)).rejects.toThrow('the disk is full');
  expect([rig.records.upgrades, fs.readdirSync(join(await rig.folder(), 'snapshots'))]).toEqual([[], []]);
});

test('watch ends with its reader: after the round in progress, and also with nothing to print', async () => {
  const rig = await deployed(specOf([[1, 0]]));
  const space = projectOf(rig);
  // It ends only after both conditions, so that no later line can find the pipe closed.
  const idle = await space.shell(`taloskit watch --interval 20d | sed -u '/"Ready"/q'`);
  expect(idle.stdout).toContain('"Ready"');

  rig.zone().workers.web.count = 1;
  space.write('cluster.yaml', rig.spec);
  const { child, ended } = space.start('watch --interval 1s');
  const { length } = rig.sandbox.traffic.calls;
  await until(() => rig.sandbox.traffic.calls.slice(length).some(({ operation }) => operation === 'POST /servers'));
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining(`created server ${worker(1)}`) });
  await until(() => rig.world.node(worker(1)).ready);
});
