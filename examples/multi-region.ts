// Nuremberg and Falkenstein, three zones each, stage by stage. It needs HCLOUD_TOKEN, or the settings of `taloskit sandbox`.
// usage: node multi-region.js [destroy]
import { apiEndpoints, rehearsalOf, writePrivateFile, type Platforms } from 'taloskit/core';
import { hcloud } from 'taloskit/hcloud';
import { networkLayout } from 'taloskit/network-layout';
import { networkZone } from 'taloskit/network-zone';
import { nodePool } from 'taloskit/node-pool';
import { fileStore, loadOrCreateSecrets, loadSecrets } from 'taloskit/secret-store';
import { snapshotFolder, talosApply } from 'taloskit/talos-apply';
import { talosConfig, talosconfig, type ConfigPatch } from 'taloskit/talos-config';

const cluster = 'demo';
const talos = { version: 'v1.13.9' };
const regions = [
  { name: 'nuremberg', id: 1, location: 'nbg1', controlPlaneZones: [1, 2, 3] },
  { name: 'falkenstein', id: 2, location: 'fsn1', controlPlaneZones: [1, 2] },
];
const kernel: ConfigPatch = { machine: { sysctls: { 'vm.max_map_count': '262144' } } };

const layout = networkLayout({ size: 'md' });
const zones = regions.flatMap((region) =>
  [1, 2, 3].map((number) => ({
    location: region.location,
    pool: nodePool({
      cluster,
      zone: networkZone({ layout, region, zone: number }),
      controlPlanes: { type: 'cpx22', count: region.controlPlaneZones.includes(number) ? 1 : 0 },
      workers: { web: { type: 'cpx32', count: 1 } },
    }),
  })),
);
const pools = zones.map(({ pool }) => pool);

const { id: rehearsal = '', ...sandbox } = rehearsalOf();
const cloud = hcloud({ cluster, talos, zones, dial: sandbox.dial });

async function deploy(folder: string): Promise<string> {
  const store = fileStore({ path: `${folder}/secrets.yaml` });
  const secrets = await ((await cloud.exists(sandbox)) ? loadSecrets : loadOrCreateSecrets)(store);
  const render = (platforms: Platforms) =>
    talosConfig({ secrets, pools, platforms, talos, kubernetes: { version: 'v1.36.3' }, patches: { all: [kernel] } });

  const { pending } = await cloud.plan(render(await cloud.platforms(sandbox)), sandbox);
  for (const { action, name } of pending) console.error(`Left for taloskit/cluster: ${action} ${name}`);
  const configs = render(await cloud.reserve(sandbox));
  const { changes: made, servers, bootstrapRecord } = await cloud.apply(configs, sandbox);
  const snapshots = snapshotFolder({ path: `${folder}/snapshots`, secrets });
  const { changes } = await talosApply({ configs, secrets, servers, bootstrapRecord, snapshots, ...sandbox });

  const endpoints = apiEndpoints(pools, configs.platforms);
  await writePrivateFile(`${folder}/talosconfig`, talosconfig({ secrets, cluster, endpoints }).reveal());
  return `${cluster} is healthy after ${made.length + changes.length} changes.`;
}

if (process.argv[2] === 'destroy') console.log(`Deleted ${(await cloud.destroy(sandbox)).changes.length} resources.`);
else console.log(await deploy(`.taloskit/${cluster}/${rehearsal}`));
