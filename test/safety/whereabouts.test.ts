// Unknown is not absent: a cluster that is out of sight is never built a second time.
import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import * as cluster from '@taloskit/cluster';
import { fileStore } from '@taloskit/secret-store';
import { workspace } from '../support/cli.js';
import { crashAt } from '../support/crash.js';
import { controlPlane, deployed, onEachCloud, seeded, specOf, startRig } from '../support/rig.js';

const INFRA = { infraOnly: true };
const notePath = async (rig) => fileStore({ path: join(await rig.folder(), 'secrets.yaml') }).note.location;
const refusal = (text, more = {}) => ({ code: 'refused', message: expect.stringContaining(text), ...more });

/** Another project, as the same folder sees it. */
async function otherProject(rig) {
  const other = await startRig(rig.spec);
  const env = { ...other.sandbox.env, TALOSKIT_REHEARSAL: rig.sandbox.env.TALOSKIT_REHEARSAL };
  return { other, elsewhere: { ...INFRA, env } };
}

test("another project's token builds no twin, and its destroy marks nothing", async () => {
  const rig = await seeded(specOf([[1, 0]]));
  await rig.apply(INFRA);
  const { other, elsewhere } = await otherProject(rig);

  await expect(rig.plan(elsewhere)).rejects.toMatchObject(refusal('lives in r (hcloud nbg1)'));
  expect(await rig.destroy(elsewhere)).toMatchObject({
    changes: [],
    leftovers: expect.arrayContaining([expect.stringContaining('r (hcloud nbg1)')]),
  });
  await expect(rig.apply(elsewhere)).rejects.toMatchObject({ hint: expect.stringContaining('--recreate') });
  expect(await other.inventory()).toEqual([]);

  await rig.apply({ ...elsewhere, recreate: true });
  expect(await other.inventory()).toEqual(await rig.inventory());
});

test('the note is there as soon as the record is, and a destroy that is killed at its end frees it', async () => {
  const rig = await seeded(specOf([[1, 0]]));
  const isNoted = async () => (await readFile(await notePath(rig), 'utf8').catch(() => '')).includes('nbg1');
  const stop = new AbortController();
  const onProgress = ({ type, change }) => type === 'finished' && change.kind === 'note' && stop.abort();
  await expect(rig.apply({ signal: stop.signal, onProgress })).rejects.toMatchObject({ code: 'aborted' });
  expect([await isNoted(), rig.records.bootstraps]).toEqual([true, []]);

  expect(await crashAt(rig, rig.destroy, (name) => name.includes('DELETE /networks'), 'after')).toBe(true);
  await rig.destroy();
  expect(await rig.inventory()).not.toContainEqual(expect.stringContaining('network'));
  expect((await rig.plan(INFRA)).changes).not.toEqual([]);
});

test('a cluster with no note gets one from an apply that has nothing to do, and a damaged note is no licence', async () => {
  const rig = await seeded(specOf([[1, 0]]));
  await rig.apply(INFRA);
  const { elsewhere } = await otherProject(rig);
  const path = await notePath(rig);
  const whole = await readFile(path, 'utf8');

  for (const damage of [() => rm(path), () => writeFile(path, whole.slice(0, 40))]) {
    await damage();
    expect((await rig.apply(INFRA)).changes).toEqual([]);
    expect(await readFile(path, 'utf8')).toBe(whole);
  }
  await writeFile(path, '');
  await expect(rig.plan(elsewhere)).rejects.toMatchObject(refusal('damaged'));
  await writeFile(path, whole.replace('note-1', 'note-2'));
  await expect(rig.apply(INFRA)).rejects.toMatchObject({ hint: expect.stringContaining('upgrade') });
});

onEachCloud(
  'the only region',
  ({ options }) => {
    test('cannot change its location or provider, and destroy lists what it then cannot see', async () => {
      const rig = await seeded(specOf([[1, 0]], 'aws'), options);
      await rig.apply(INFRA);
      const before = await rig.inventory();
      const moved = structuredClone(rig.spec);
      moved.regions.r.location = 'eu-west-1';

      for (rig.spec of [specOf([[1, 0]]), moved]) {
        await expect(rig.apply(INFRA)).rejects.toMatchObject(refusal('lives in r (aws eu-central-1)'));
        expect((await rig.destroy()).leftovers).toContainEqual(expect.stringContaining('r (aws eu-central-1)'));
      }
      expect(await rig.inventory()).toEqual(before);
    });
  },
  ['aws'],
);

test('a copy of the file with the same name is refused by every verb, and a renamed file takes over', async () => {
  const rig = await seeded(specOf([[1, 1]]));
  const [file, copy] = ['cluster.yaml', 'staging.yaml'].map((name) => join(rig.directory, name));
  const options = { ...rig.options, ...INFRA };
  await writeFile(file, JSON.stringify(rig.spec));
  await writeFile(copy, JSON.stringify(specOf([[1, 0]])));
  await cluster.apply(file, options);
  const before = await rig.inventory();

  for (const verb of ['plan', 'apply', 'destroy']) {
    await expect(cluster[verb](copy, options)).rejects.toMatchObject(refusal(`was made from ${file}`));
  }
  // Another machine knows it from the note.
  await rm(join(await rig.folder(), 'created-from'));
  await expect(cluster.plan(copy, options)).rejects.toMatchObject(refusal(`was made from ${file}`));
  expect(await rig.inventory()).toEqual(before);

  await rename(file, copy);
  await writeFile(file, JSON.stringify({ ...rig.spec, name: 'other' }));
  expect((await cluster.apply(copy, options)).changes).toEqual([]);
  // That apply changed nothing, yet the renamed file is now the one that is guarded.
  await writeFile(file, JSON.stringify(rig.spec));
  await expect(cluster.plan(file, options)).rejects.toMatchObject(refusal(`was made from ${copy}`));

  for (const answer of [undefined, null]) {
    await expect(cluster.destroy(copy, { ...rig.options, confirm: () => answer })).rejects.toThrow('not confirmed');
  }
  expect(await rig.inventory()).toEqual(before);
});

test('a module may give several clusters, but not rename one', async () => {
  const rig = await startRig(specOf([[1, 0]]));
  const space = workspace(rig.sandbox.env);
  const rest = JSON.stringify({ ...rig.spec, name: undefined });
  const write = (name) => space.write('cluster.mjs', `export default { ...${rest}, name: ${name} };`);
  const run = (args, env = {}) => space.run([...args, '-f', 'cluster.mjs', '--infra-only'], { env });
  write("process.env.STAGE ?? 'staging'");
  expect(await run(['apply', '--yes'])).toMatchObject({ code: 0 });

  expect(await run(['plan'], { STAGE: 'production' })).toMatchObject({ code: 2, stderr: '' });
  write("'production'");
  expect(await run(['plan'])).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot be renamed') });
});

test("with the only control plane's server gone, the plan says that etcd is too, and names the restore", async () => {
  const rig = await deployed(specOf([[1, 1]]));
  const file = join(rig.directory, 'backup');
  await cluster.etcdSnapshot(rig.spec, file, rig.options);
  await rig.loseServer(controlPlane(1));

  await expect(rig.plan()).rejects.toMatchObject(
    refusal("etcd's data is gone", { hint: expect.stringContaining('etcd restore') }),
  );
  await cluster.etcdRestore(rig.spec, file, rig.options);
  await rig.expectConverged();
});
