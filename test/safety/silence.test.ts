import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { etcdRestore, etcdSnapshot } from '@taloskit/cluster';
import { controlPlane, deployed, specOf, worker } from '../support/rig.js';

test('silent nodes are asked a few times and side by side, and a restore spares one that was only slow', async () => {
  const rig = await deployed(specOf([[3, 1]]));
  // No request ends by its own limit, so that only the look's does.
  const options = { ...rig.options, limits: { ...rig.options.limits, requestMs: 600_000 } };
  const { traffic } = rig.sandbox;
  const silence = (...names) =>
    (traffic.intercept = ({ service, target }) => (service === 'talos' && names.includes(target) ? 'hang' : undefined));
  const file = join(rig.directory, 'etcd.snapshot');

  silence(controlPlane(1), worker(1));
  let status;
  const calls = await rig.callsDuring(async () => (status = await rig.status(options)));
  await etcdSnapshot(rig.spec, file, options);

  const faulty = status.machines.filter(({ state }) => state === 'faulty').map(({ name }) => name);
  expect([faulty, status.etcd]).toEqual([[controlPlane(1), worker(1)], { members: 3, healthy: 2 }]);
  expect(calls.filter(({ target }) => target === worker(1)).length).toBeLessThanOrEqual(3);

  await rig.loseServer(controlPlane(2));
  await rig.loseServer(controlPlane(3));
  silence(controlPlane(1));
  const idOf = () => rig.sandbox.hcloud.list('servers').find(({ name }) => name === controlPlane(1)).id;
  const before = idOf();
  const replaced = [];
  const confirm = ({ changes }) => {
    replaced.push(changes.some(({ name, action }) => name === controlPlane(1) && action === 'replace'));
    silence();
    return true;
  };
  await etcdRestore(rig.spec, file, { ...options, confirm, replaceAllControlPlanes: true });

  expect([replaced.slice(0, 2), idOf()]).toEqual([[true, false], before]);
  expect(rig.records.bootstraps.at(-1)).toMatchObject({ node: controlPlane(3), recovered: true });
});
