import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { output, start } from '../support/programs.js';
import { onEachCloud, startRig, until } from '../support/rig.js';

const script = join(import.meta.dirname, '../../tools/smoke.js');

function smoke(rig, args, env = {}) {
  return start(process.execPath, [script, ...args], {
    env: { ...process.env, ...rig.sandbox.env, TMPDIR: rig.directory, ...env },
  });
}

const passed = (stdout) => [...stdout.matchAll(/^ok: (.*)/gm)].map(([, title]) => title);

async function expectNothingLeft(rig) {
  expect(await rig.inventory()).toEqual([]);
  expect(readdirSync(rig.directory)).toEqual([]);
}

onEachCloud('the smoke test', ({ provider, options }) => {
  test('creates a cluster, checks it and destroys it', async () => {
    const rig = await startRig(undefined, options);

    const { code, stdout, stderr } = await smoke(rig, ['--provider', provider]).ended;

    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.not.stringContaining('Failed') });
    expect(passed(stdout)).toEqual([
      'created',
      'healthy',
      'a second plan is empty',
      'the kubeconfig works',
      'destroyed',
    ]);
    expect(rig.records.bootstraps).toMatchObject([{ node: expect.stringMatching(/^smoke-[0-9a-f]{8}-/) }]);
    await expectNothingLeft(rig);
  });

  test('destroys after Ctrl-C, and a second Ctrl-C does not stop that', async () => {
    const rig = await startRig(undefined, options);
    // So that the run cannot end before the signal arrives.
    rig.sandbox.traffic.intercept = ({ service }) => (service === 'talos' ? 'reset' : undefined);
    const { child, ended } = smoke(rig, ['--provider', provider]);
    await until(() => rig.names().length > 0);

    child.kill('SIGINT');
    await until(() => rig.names().length === 0);
    child.kill('SIGINT');

    const { code, stdout, stderr } = await ended;
    expect({ code, passed: passed(stdout) }).toEqual({ code: 1, passed: ['destroyed'] });
    expect(stderr).toContain('Failed: Interrupted.');
    await expectNothingLeft(rig);
  });
});

test('outside a rehearsal it calls nothing without --spend-money', async () => {
  const rig = await startRig(undefined);
  const real = { TALOSKIT_REHEARSAL: '' };

  const refused = await smoke(rig, ['--provider', 'hcloud'], real).ended;
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('--spend-money') });
  expect(rig.sandbox.traffic.calls).toEqual([]);

  // The endpoint is still the sandbox's, and the wrong token stops the run at its first call.
  const agreed = await smoke(rig, ['--provider', 'hcloud', '--spend-money'], { ...real, HCLOUD_TOKEN: 'wrong' }).ended;
  expect(agreed).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('token') });
  await expectNothingLeft(rig);
});

test('a failure half way is reported, and what was made is destroyed', async () => {
  const rig = await startRig(undefined);
  rig.sandbox.traffic.intercept = ({ operation }) => (operation === 'POST /servers' ? 'server-error' : undefined);

  const { code, stdout, stderr } = await smoke(rig, ['--provider', 'hcloud']).ended;

  expect({ code, passed: passed(stdout) }).toEqual({ code: 1, passed: ['destroyed'] });
  expect(stderr).toMatch(/done: create network[^]*Failed: Could not create/);
  await expectNothingLeft(rig);
});

test('if the destroy fails, it says so, and the command that it gives finishes the job', async () => {
  const rig = await startRig(undefined);
  const { traffic } = rig.sandbox;
  traffic.intercept = ({ operation }) => (operation === 'DELETE /networks/{id}' ? 'server-error' : undefined);

  const { code, stdout, stderr } = await smoke(rig, ['--provider', 'hcloud']).ended;
  expect(code).toBe(1);
  expect(passed(stdout)).not.toContain('destroyed');
  expect(await rig.inventory()).not.toEqual([]);

  traffic.intercept = undefined;
  const args = /may still exist[^]*Run: npx taloskit (.*)/.exec(stderr)[1].split(' ');
  const bin = join(import.meta.dirname, '../../dist/cli/bin.cjs');
  await output(process.execPath, [bin, ...args, '--yes'], { env: { ...process.env, ...rig.sandbox.env } });
  expect(await rig.inventory()).toEqual([]);
});
