import { expect, test } from '@jest/globals';
import { aws } from 'taloskit/aws';
import { apply, pipeline, plan } from 'taloskit/cluster';
import { hcloud } from 'taloskit/hcloud';
import { networkLayout } from 'taloskit/network-layout';
import { networkZone } from 'taloskit/network-zone';
import { nodePool } from 'taloskit/node-pool';
import { talosConfig } from 'taloskit/talos-config';
import { consoleAt } from '../../packages/aws/src/testing/account.js';
import { VERSIONS, controlPlane, onEachCloud, specOf, startRig, worker } from '../support/rig.js';

const [REGION, ZONE] = ['topology.kubernetes.io/region', 'topology.kubernetes.io/zone'];

const labelsOf = (rig, node) => rig.objects('Node').find(({ metadata }) => metadata.name === node).metadata.labels;

onEachCloud('topology labels', ({ provider, location, small, options }) => {
  /** A script's stages for zone 2, which on AWS is not the region's first availability zone. */
  async function script(workers = undefined) {
    const rig = await startRig(specOf(), options);
    const secrets = await rig.seedSecrets();
    const zone = networkZone({ layout: networkLayout({}), region: { name: 'r', id: 1 }, zone: 2 });
    const pool = nodePool({ cluster: 'demo', zone, controlPlanes: { type: small, count: 1 }, workers });
    const { env } = rig.sandbox;
    const connection =
      provider === 'aws'
        ? { endpoint: env.AWS_ENDPOINT_URL, credentials: { accessKeyId: 'a', secretAccessKey: 'b' } }
        : { endpoint: env.HCLOUD_ENDPOINT, token: env.HCLOUD_TOKEN };
    const zones = [{ pool, location, ...(provider === 'aws' && { public: true }) }];
    const cloud = { aws, hcloud }[provider]({ cluster: 'demo', talos: VERSIONS.talos, zones, ...connection });
    const configs = ({ platforms }) => talosConfig({ ...VERSIONS, secrets, pools: [pool], platforms });
    return { rig, cloud, configs, cluster: pipeline({ clouds: [cloud], configs }) };
  }

  test("a new cluster's are the cloud's own, unless the user gives others", async () => {
    const { rig, cluster } = await script({ web: { type: small, count: 1, labels: { [REGION]: 'r' } } });
    await apply(cluster, rig.options);

    const [instance] = provider === 'aws' ? await consoleAt(rig.sandbox.aws.url).instances() : [];
    const zone = instance?.Placement.AvailabilityZone ?? 'nbg1-dc3';
    const ours = { 'taloskit/region': 'r', 'taloskit/zone': 'r-2' };
    expect(labelsOf(rig, controlPlane(1, 2))).toMatchObject({ [REGION]: location, [ZONE]: zone, ...ours });
    expect(labelsOf(rig, worker(1, 2))).toMatchObject({ [REGION]: 'r', [ZONE]: zone, ...ours });
    expect(rig.sandbox.world.canRegisterEbsDriver(worker(1, 2))).toBe(provider === 'aws');
    expect((await plan(cluster, rig.options)).changes).toEqual([]);
  });

  test('a cluster with the record of 0.1 keeps ours, for the stages and for the verbs', async () => {
    const { rig, cloud, configs, cluster } = await script();
    const call = { timeScale: 0.002 };
    const reserved = await cloud.reserve(call);
    const made = configs({ platforms: { 'r-2': { ...reserved['r-2'], cluster: { keepsOwnTopology: true } } } });
    await cloud.apply(made, call);
    const [network] = provider === 'aws' ? await rig.sandbox.aws.resources('vpc') : rig.sandbox.hcloud.list('networks');
    expect(network.tags ?? network.labels).toMatchObject({ 'record.taloskit/format': '1' });

    const name = controlPlane(1, 2);
    for (const platforms of [await cloud.platforms(call), await cloud.reserve(call)]) {
      expect(configs({ platforms }).nodes[name].reveal()).toBe(made.nodes[name].reveal());
    }
    await expect(cloud.plan(configs({ platforms: reserved }), call)).rejects.toThrow('topology labels');

    await apply(cluster, rig.options);
    expect(rig.records.applies).toEqual([]);
    expect(labelsOf(rig, name)).toMatchObject({ [REGION]: 'r', [ZONE]: 'r-2' });
    expect(Object.keys(labelsOf(rig, name))).not.toContain('taloskit/zone');
    expect(rig.sandbox.world.canRegisterEbsDriver(name)).toBe(false);
  });
});
