// Talos 1.14's contract, and clusters that were made before it.
import { expect, test } from '@jest/globals';
import { validate } from '@taloskit/cluster';
import { SMALL, rig as stageRig } from '../hcloud/rig.js';
import { controlPlane, deployed, specOf, worker } from '../support/rig.js';

const doc = (kind, body) => ({ apiVersion: 'v1alpha1', kind, ...body });

test('a cluster on Talos 1.14 is created, changed and upgraded in its own kinds of document', async () => {
  const spec = { ...specOf([[1, 1]]), talos: { version: 'v1.14.0' } };
  spec.regions.r.zones[1].workers.web.taints = [{ key: 'web', effect: 'PreferNoSchedule' }];
  const rig = await deployed(spec);
  const taints = () =>
    Object.fromEntries(rig.objects('Node').map(({ metadata, spec }) => [metadata.name, spec.taints ?? []]));
  const role = 'node-role.kubernetes.io/control-plane';
  expect(rig.world.node(worker(1)).activeConfig).toContain('kind: SecurityProfileConfig');
  expect(taints()).toMatchObject({ [controlPlane(1)]: [{ key: role }], [worker(1)]: [{ key: 'web' }] });
  await rig.expectConverged();

  spec.patches = {
    all: [doc('KubeNodeConfig', { labels: { tier: 'gold' } })],
    controlPlanes: [doc('KubeSchedulerConfig', { extraArgs: { v: '3' } })],
  };
  await rig.apply();
  expect(rig.objects('Node').map(({ metadata }) => metadata.labels.tier)).toEqual(['gold', 'gold']);

  spec.kubernetes.version = 'v1.36.1';
  const seen = new Set();
  const tagOf = (prefix) =>
    rig
      .objects('Pod')
      .find(({ metadata }) => metadata.name.startsWith(prefix))
      .spec.containers[0].image.split(':')[1];
  const kubelets = () => rig.objects('Node').map(({ status }) => status.nodeInfo.kubeletVersion);
  rig.sandbox.traffic.intercept = ({ operation }) => {
    if (operation === 'ApplyConfiguration') seen.add(`${tagOf('kube-apiserver')} ${kubelets().sort()}`);
  };
  await rig.apply();
  expect([...seen]).toEqual(['v1.35.4 v1.35.4,v1.35.4', 'v1.36.1 v1.35.4,v1.35.4', 'v1.36.1 v1.35.4,v1.36.1']);
  expect([tagOf('kube-scheduler'), tagOf('kube-proxy'), ...kubelets()]).toEqual(Array(4).fill('v1.36.1'));
  await rig.expectConverged();
  rig.expectNoHarm();

  spec.patches.all.push(doc('KubeNetworkConfig', { dnsDomain: 'example.org' }));
  await expect(rig.plan()).rejects.toThrow('KubeNetworkConfig.dnsDomain is fixed at creation');
});

test('a cluster that was made on Talos 1.14 with contract 1.13 keeps it, and its patches', async () => {
  const patches = { all: [{ machine: { kubelet: { extraArgs: { 'max-pods': '200' } } } }] };
  const rig = await deployed({ ...specOf([[1, 0]]), talos: { version: 'v1.14.0', contract: '1.13' }, patches });
  delete rig.spec.talos.contract;

  await rig.expectConverged();
  await expect(validate(rig.spec, rig.options)).resolves.toMatchObject({ controlPlanes: 1 });
});

test("a cloud stage that is used alone hands on its cluster's contract", async () => {
  const { apply, stages, call } = await stageRig();
  await apply(SMALL);
  const { cloud, render } = stages({ ...SMALL, talos: { version: 'v1.14.0' } });

  expect(render(await cloud.platforms(call)).contract).toBe('1.13');
  expect(render(await cloud.reserve(call)).contract).toBe('1.13');
});
