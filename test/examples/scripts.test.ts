// The compiled scripts, each in a process of its own, against the built root package.
import { readFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { talosctlWorkspace } from '../conformance/support/talosctl-workspace.js';
import { describeWithJudges } from '../support/judges.js';
import { output } from '../support/programs.js';
import { startRig } from '../support/rig.js';

const examples = join(import.meta.dirname, '../../examples');
const DEPLOYING = {
  'single-zone': { nodes: 5, credentials: 'kubeconfig' },
  'multi-region': { nodes: 11, credentials: 'talosconfig' },
};

async function run({ directory: cwd, sandbox }, name, ...args) {
  const env = { ...process.env, ...sandbox.env };
  return (await output(process.execPath, [join(examples, `dist/${name}.js`), ...args], { cwd, env })).stdout;
}

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name, parentPath }) => ({ name, path: join(parentPath, name) }))
    .map(({ name, path }) => ({ name, mode: statSync(path).mode & 0o777, text: readFileSync(path, 'utf8') }));

test('every script is run here, and every example is in the README', () => {
  const files = readdirSync(examples).filter((file) => /\.(ts|yaml)$/.test(file));
  const run = [...Object.keys(DEPLOYING), 'autoscaled-pools'].map((name) => `${name}.ts`);
  expect(files.filter((file) => file.endsWith('.ts'))).toEqual(run.sort());
  const readme = readFileSync(join(examples, 'README.md'), 'utf8');
  expect(files.filter((file) => !readme.includes(`(${file})`))).toEqual([]);
});

test.each(Object.entries(DEPLOYING))('%s deploys, then changes nothing, then destroys', async (name, expected) => {
  const rig = await startRig(undefined);

  expect(await run(rig, name)).toMatch(/is healthy after [1-9]\d* changes/);
  expect(rig.world.nodes().map(({ ready }) => ready)).toEqual(Array(expected.nodes).fill(true));
  rig.expectNoHarm();
  const files = filesIn(rig.directory);
  expect(files.map(({ name }) => name)).toEqual(expect.arrayContaining(['secrets.yaml', expected.credentials]));
  expect(files.filter(({ mode }) => mode !== 0o600).map(({ name }) => name)).toEqual([]);

  const writes = await rig.writesDuring(async () => expect(await run(rig, name)).toMatch(/after 0 changes/));
  expect(writes).toEqual([]);

  await run(rig, name, 'destroy');
  expect(await rig.inventory()).toEqual([]);
});

async function writePools(rig) {
  await run(rig, 'autoscaled-pools', rig.directory);
  const files = filesIn(rig.directory);
  return { files, configs: files.filter(({ name }) => /^(controlplane|web)-/.test(name)) };
}

test('autoscaled-pools writes private configs with no fixed address, and the same ones again', async () => {
  const rig = await startRig(undefined);
  const { files, configs } = await writePools(rig);

  expect(Object.fromEntries(files.map(({ name, mode }) => [name, mode]))).toEqual({
    'controlplane-de-fra-1.yaml': 0o600,
    'controlplane-de-muc-1.yaml': 0o600,
    'web-de-fra-1.yaml': 0o600,
    'web-de-muc-1.yaml': 0o600,
    'secrets.yaml': 0o600,
    talosconfig: 0o600,
  });
  const mainOf = (file) => parseAllDocuments(files.find(({ name }) => name === file).text)[0].toJS().machine;
  for (const [region, vip] of Object.entries({ 'de-fra-1': '10.1.11.5', 'de-muc-1': '10.1.21.5' })) {
    const nodeLabels = { 'topology.kubernetes.io/region': region, 'topology.kubernetes.io/zone': region };
    expect(mainOf(`controlplane-${region}.yaml`)).toMatchObject({
      type: 'controlplane',
      nodeLabels,
      network: { interfaces: [{ dhcp: true, vip: { ip: vip } }] },
    });
    expect(mainOf(`web-${region}.yaml`)).toMatchObject({
      type: 'worker',
      nodeLabels: { ...nodeLabels, 'project.io/node-pool': 'web' },
      network: { extraHostEntries: [{ ip: vip }] },
    });
  }
  for (const { text } of configs) expect(text).not.toMatch(/^\s*(hostname|addresses):/m);
  expect((await writePools(rig)).configs).toEqual(configs);
  expect(rig.sandbox.traffic.calls).toEqual([]);
});

describeWithJudges(['talosctl'], 'what autoscaled-pools writes', () => {
  const talosctl = talosctlWorkspace();

  test('is accepted by talosctl', async () => {
    const { files, configs } = await writePools(await startRig(undefined));
    const verdicts = await Promise.all(configs.map(({ text }) => talosctl.validate(text)));
    expect(verdicts).toMatchObject(Array(4).fill({ ok: true }));

    const talosconfig = talosctl.file(files.find(({ name }) => name === 'talosconfig').text);
    const { stdout } = await talosctl.run('config', 'info', '--talosconfig', talosconfig);
    expect(stdout).toMatch(/Endpoints: +api\.pools\.example\.com[^]*Roles: +os:admin/);
  });
});
