import { expect, test } from '@jest/globals';
import { weather } from '@taloskit/sandbox';
import { SMALL, described, planes, rig, workers } from './rig.js';

const snapshots = (project) => project.list('images').filter(({ type }) => type === 'snapshot');
const builders = (project) => project.inventory().filter((name) => /builder|primary_ip-/.test(name));

test('missing snapshots are planned, built once for each architecture, and shared with the next cluster', async () => {
  const { apply, destroy, plan, project } = await rig({ snapshots: false });
  const talos = { version: 'v1.13.9', extensions: ['siderolabs/iscsi-tools'] };
  const spec = { talos, zones: [{ ...planes(2), ...workers(1, 'cax21') }] };
  const builds = async (it) =>
    (await plan(it)).steps.map(({ change }) => change).filter(({ kind }) => kind === 'snapshot');
  expect((await builds(spec)).map(({ name, summary }) => `${name} ${summary}`)).toEqual([
    'talos-v1.13.9-amd64 built on a temporary cpx12 in nbg1',
    'talos-v1.13.9-arm64 built on a temporary cax11 in nbg1',
  ]);

  await apply(spec);

  expect(
    snapshots(project)
      .map(({ architecture }) => architecture)
      .sort(),
  ).toEqual(['arm', 'x86']);
  expect(builders(project)).toEqual([]);
  expect(await builds({ ...spec, cluster: 'other' })).toEqual([]);
  const { leftovers } = await destroy(spec);
  expect(leftovers).toEqual([expect.stringMatching(/snapshots are kept.*(talos-v1.13.9-a.*){2}/)]);
  expect(snapshots(project)).toHaveLength(2);
});

test('an unknown extension is refused in the plan', async () => {
  const { plan } = await rig();
  const talos = { version: 'v1.13.9', extensions: ['siderolabs/iscsi-tool'] };
  await expect(plan({ ...SMALL, talos })).rejects.toThrow(/iscsi-tool/);
});

test('a broken download makes no snapshot and leaves no builder', async () => {
  const { apply, project } = await rig({ snapshots: false, hcloud: { failDownloads: true } });
  await expect(apply(SMALL)).rejects.toThrow(/hcloud-amd64.raw.xz to the builder's disk failed/);
  expect([snapshots(project), builders(project)]).toEqual([[], []]);
});

test('a builder type that runs out after the plan gives way to the next', async () => {
  const { apply, project, traffic } = await rig({ snapshots: false });
  traffic.intercept = ({ operation }) =>
    void (operation === 'POST /ssh_keys' && (project.settings.stock.cpx12 = false));
  await apply(SMALL);
  expect(snapshots(project)).toMatchObject([{ disk_size: 80 }]);
});

test('for a disk that only a type with too little memory has, the builder grows and keeps that disk', async () => {
  const { apply, project } = await rig({ snapshots: false }, { actionTimeoutMs: 20_000 });
  await apply({ zones: [{ ...planes(1), ...workers(1, 'cpx02') }] });
  expect(snapshots(project)).toMatchObject([{ disk_size: 20 }]);
});

test.each(['POST /servers', 'POST /servers/{id}/actions/poweron'])(
  'a build interrupted at %s leaves no builder',
  async (at) => {
    const { apply, project, traffic } = await rig({ snapshots: false });
    const stop = new AbortController();
    traffic.intercept = ({ operation, target }) =>
      void (operation === at && target.includes('builder') && stop.abort());
    await expect(apply(SMALL, { signal: stop.signal })).rejects.toMatchObject({ code: 'aborted' });
    expect(builders(project)).toEqual([]);
  },
);

test("a killed build's server is removed by the next apply or destroy", async () => {
  const { apply, destroy, project } = await rig();
  const labels = { 'taloskit/cluster': 'demo', 'taloskit/role': 'image-builder' };
  await apply(SMALL);
  project.addServer({ name: 'demo-builder-amd64', labels });
  expect(described((await apply(SMALL)).changes)).toEqual(['delete server demo-builder-amd64']);
  expect(builders(project)).toEqual([]);
  project.addServer({ name: 'demo-builder-amd64', labels });
  await destroy(SMALL);
  expect(project.inventory()).toEqual([]);
});

test.each(['lost-reply', 'failed-action'])('a build whose calls meet %s still makes one snapshot', async (fault) => {
  const { apply, project, traffic } = await rig({ snapshots: false });
  const elsewhere = weather({ seed: 1, rate: 0.2, faults: [fault] });
  let tries = 0;
  traffic.intercept = (call) => (call.operation.endsWith('create_image') && tries++ === 0 ? fault : elsewhere(call));
  await apply(SMALL);
  expect(snapshots(project)).toMatchObject([{ status: 'available' }]);
  expect(builders(project)).toEqual([]);
});
