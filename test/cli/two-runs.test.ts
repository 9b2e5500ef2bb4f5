import { expect, test } from '@jest/globals';
import { workspace } from '../support/cli.js';
import { specOf, until } from '../support/rig.js';

test('one run holds the cluster at a time, and neither Ctrl-C nor a kill blocks the next', async () => {
  const cli = workspace();
  cli.write('cluster.yaml', specOf([[1, 1]]));
  const sandbox = await cli.serveSandbox('--time-scale 0.02');
  const locks = async () => {
    const headers = { authorization: `Bearer ${cli.env.HCLOUD_TOKEN}` };
    const response = await fetch(`${cli.env.HCLOUD_ENDPOINT}/placement_groups`, { headers });
    return (await response.json()).placement_groups.flatMap(({ labels }) => labels['lock.taloskit/pid'] ?? []);
  };
  const working = async () => {
    const run = cli.start('apply --yes');
    await until(() => run.output.stderr.includes('created '));
    return run;
  };

  const first = await working();
  first.child.kill('SIGSTOP');
  const second = await cli.run('apply --yes');
  expect(second.code).toBe(1);
  expect(second.stderr).toContain(`Another run holds this cluster: process ${first.child.pid} on `);

  first.child.kill('SIGINT');
  first.child.kill('SIGCONT');
  expect(await first.ended).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Interrupted\.\nUnfinished: (create|update) .*\nRun the same command again/),
  });
  expect(await locks()).toEqual([]);

  const killed = await working();
  killed.child.kill('SIGKILL');
  await killed.ended;
  expect(await locks()).toEqual([String(killed.child.pid)]);
  await cli.json('apply --yes');
  expect(await cli.json('plan')).toMatchObject({ changes: [] });
  expect(await locks()).toEqual([]);

  sandbox.child.kill('SIGINT');
  expect((await sandbox.ended).code).toBe(0);
}, 300_000);
