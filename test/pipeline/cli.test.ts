// The CLI is bundled, so a script that it loads has its own copy of the libraries.
import { expect, test } from '@jest/globals';
import { startRig } from '../support/rig.js';
import { project } from './project.js';

const script = ({ cloud = '', store = 'undefined', end = 'await apply(demo);' } = {}) => `
import * as verbs from 'taloskit/cluster';
import { TaloskitError } from 'taloskit/core';
import { hcloud } from 'taloskit/hcloud';
import { networkLayout } from 'taloskit/network-layout';
import { networkZone } from 'taloskit/network-zone';
import { nodePool } from 'taloskit/node-pool';
import { talosConfig } from 'taloskit/talos-config';

const { apply, pipeline } = verbs;
const talos = { version: 'v1.13.9' };
const zone = networkZone({ layout: networkLayout(), region: { name: 'r', id: 1 }, zone: 1 });
const pool = nodePool({ cluster: 'demo', zone, controlPlanes: { type: 'cpx22', count: 1 } });
const demo = pipeline({
  clouds: [hcloud({ cluster: 'demo', talos, zones: [{ pool, location: 'nbg1' }], ${cloud} })],
  store: ${store},
  configs: (input) => talosConfig({ ...input, pools: [pool], talos, kubernetes: { version: 'v1.36.3' } }),
});
${end}
export default demo;
`;

const SEALED = `Object.fromEntries([['location', 'the safe'], ...['read', 'create'].map((name) => [name, () => {
  process.stderr.write('The store was used.\\n');
  throw new TaloskitError('The safe is sealed.', { code: 'refused', hint: 'Unseal it.' });
}])])`;

const writesTo = ({ sandbox }) => sandbox.traffic.calls.filter(({ write }) => write);

test('`validate` and `plan` write nothing, whatever the script goes on to do', async () => {
  const rig = await startRig(undefined);
  const cli = project(rig.sandbox.env);
  const end = `
    await new Promise((resolve) => setTimeout(resolve, 1));
    await apply(demo);
    await verbs.replace(demo, 'demo-r-1-control-plane-1');
    await verbs.etcdRestore(demo, 'snapshot');
    await verbs.watch(demo, { onCondition: console.log });
    await verbs.destroy(demo);`;
  cli.write('demo.mjs', script({ end }));

  expect(await cli.json('validate -f demo.mjs')).toMatchObject({ cluster: 'demo', controlPlanes: 1 });
  expect(rig.sandbox.traffic.calls).toEqual([]);

  const { code, stdout } = await cli.run('plan -f demo.mjs');
  expect({ code, stdout }).toEqual({ code: 2, stdout: expect.stringContaining('demo-r-1-control-plane-1') });
  expect(writesTo(rig)).toEqual([]);
});

test("`apply` makes the cluster and refuses a rename, and a rehearsal keeps off the script's store and token", async () => {
  const [rig, real] = [await startRig(undefined), await startRig(undefined)];
  const cli = project(rig.sandbox.env);
  const cloud = `token: 'not-the-sandboxes', endpoint: '${real.sandbox.env.HCLOUD_ENDPOINT}'`;
  cli.write('demo.mjs', script({ cloud, store: SEALED }));

  const applied = await cli.run('apply --yes -f demo.mjs');
  expect(applied).toMatchObject({ code: 0, stderr: expect.not.stringContaining('The store was used') });
  expect(rig.world.nodes().map(({ ready }) => ready)).toEqual([true]);

  const again = async () => expect(await cli.node(['demo.mjs'])).toEqual({ code: 0, stdout: '', stderr: '' });
  const calls = await rig.callsDuring(again);
  expect(calls.map(({ service }) => service)).toContain('talos');
  expect(calls.filter(({ write }) => write)).toEqual([]);
  expect(real.sandbox.traffic.calls).toEqual([]);

  cli.write('demo.mjs', script().replaceAll("'demo'", "'renamed'"));
  const renamed = await cli.run('apply --yes -f demo.mjs');
  expect(renamed).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot be renamed') });
});

test("outside a rehearsal, errors of the script's store and cloud are shown with their hints", async () => {
  const rig = await startRig(undefined);
  const { HCLOUD_ENDPOINT, HCLOUD_TOKEN } = rig.sandbox.env;
  const cli = project({ HCLOUD_ENDPOINT, HCLOUD_TOKEN });
  cli.write('store.mjs', script({ store: SEALED }));
  cli.write('cloud.mjs', script({ cloud: `token: '${'x'.repeat(64)}'` }));

  cli.write('plain.mjs', script({ store: `{ ...${SEALED}, read: () => Promise.reject(new Error('No key.')) }` }));

  const [store, cloud, plain] = await Promise.all(
    ['store', 'cloud', 'plain'].map((name) => cli.run(`apply --yes --json -f ${name}.mjs`)),
  );

  expect(store).toMatchObject({ code: 1, stderr: expect.stringContaining('Error: The safe is sealed.\nUnseal it.\n') });
  expect(plain.stderr).toContain("The pipeline's `store.read` failed: No key.\nMend");
  expect(JSON.parse(cloud.stdout).error).toMatchObject({ code: 'unauthorized', hint: expect.stringMatching(/token/i) });
  expect(writesTo(rig)).toEqual([]);
});

test('a script that reads its cluster as it loads is refused, or `--sandbox` would reach the real one', async () => {
  const real = await startRig(undefined);
  const { HCLOUD_ENDPOINT, HCLOUD_TOKEN } = real.sandbox.env;
  const cli = project({ HCLOUD_ENDPOINT, HCLOUD_TOKEN });
  cli.write('demo.mjs', script({ store: SEALED, end: 'await verbs.kubeconfig(demo);' }));

  const { code, stderr } = await cli.run('apply --sandbox -f demo.mjs');

  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: expect.stringMatching(/^Error: The script reads its cluster.*\nExport a pipeline, and put/),
  });
  expect(real.sandbox.traffic.calls).toEqual([]);
});
