import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { pipeline } from 'taloskit/cluster';
import { createCloud } from 'taloskit/engine';
import { networkLayout } from 'taloskit/network-layout';
import { networkZone } from 'taloskit/network-zone';
import { nodePool } from 'taloskit/node-pool';
import { talosConfig } from 'taloskit/talos-config';
import { VERSIONS, controlPlane, startRig, worker } from '../support/rig.js';
import { deployment } from '../support/workloads.js';
import { ENDPOINT, acmeService } from './acme-service.js';
import { acmeProvider } from './acme.js';

function script(service, workers) {
  const zone = networkZone({ layout: networkLayout(), region: { name: 'r', id: 1 }, zone: 1, cloud: 3 });
  const controlPlanes = { type: 'small', count: 1 };
  const pool = nodePool({ cluster: 'demo', zone, controlPlanes, workers: { web: { type: 'small', count: workers } } });
  const provider = acmeProvider(() => service);
  return pipeline({
    clouds: [createCloud(provider, { cluster: 'demo', talos: VERSIONS.talos, zones: [{ pool, location: 'oslo' }] })],
    configs: (input) => talosConfig({ ...input, ...VERSIONS, pools: [pool] }),
    manifests: ['app.json'],
  });
}

test('a provider from outside the packages creates, shrinks and destroys a cluster', async () => {
  const rig = await startRig(undefined);
  const service = acmeService(rig.world);
  const names = (kind) => service.list(kind).map(({ name }) => name);
  await writeFile(join(rig.directory, 'app.json'), JSON.stringify(deployment('app', 4)));
  rig.spec = script(service, 2);
  await expect(rig.plan()).rejects.toThrow('its sandbox does not simulate Acme');
  rig.options.env = { ...rig.options.env, ACME_ENDPOINT: ENDPOINT };
  await rig.seedSecrets();

  await rig.apply();

  await rig.expectConverged();
  expect(rig.names()).toEqual([controlPlane(1), worker(1), worker(2)]);
  const podsOn = (name) =>
    rig.objects('Pod').filter((it) => it.spec.nodeName === name && /^app-/.test(it.metadata.name));
  expect(podsOn(worker(2))).not.toEqual([]);

  rig.spec = script(service, 1);
  await rig.apply();

  await rig.expectConverged();
  expect([names('server').sort(), names('address').sort()]).toEqual(Array(2).fill([controlPlane(1), worker(1)]));
  expect(rig.records.stops).toMatchObject([{ node: worker(2), kind: 'reset', pods: [] }]);
  expect(rig.names().flatMap(podsOn)).toHaveLength(4);
  rig.expectNoHarm();

  await rig.destroy();

  expect([service.list(), rig.names()]).toEqual([[], []]);
});
