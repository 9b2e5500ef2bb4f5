// One cluster with control planes in both clouds. It needs credentials for each, or the settings of `taloskit sandbox`.
// usage: node hetzner-and-aws.js [destroy], or taloskit COMMAND -f hetzner-and-aws.js
import { aws } from 'taloskit/aws';
import { apply, destroy, pipeline } from 'taloskit/cluster';
import { describeChange, type ProgressEvent } from 'taloskit/core';
import { hcloud } from 'taloskit/hcloud';
import { networkLayout } from 'taloskit/network-layout';
import { networkZone } from 'taloskit/network-zone';
import { nodePool } from 'taloskit/node-pool';
import { talosConfig } from 'taloskit/talos-config';
import { confirm } from './confirm.js';

const cluster = 'both';
const talos = { version: 'v1.13.9' };
const kubernetes = { version: 'v1.36.3' };

const layout = networkLayout();
const nuremberg = [1, 2].map((zone) =>
  nodePool({
    cluster,
    zone: networkZone({ layout, cloud: 1, region: { name: 'nuremberg', id: 1 }, zone }),
    controlPlanes: { type: 'cpx22', count: 1 },
    workers: zone === 1 ? { web: { type: 'cpx32', count: 1 } } : {},
  }),
);
const frankfurt = nodePool({
  cluster,
  zone: networkZone({ layout, cloud: 2, region: { name: 'frankfurt', id: 2 }, zone: 1 }),
  controlPlanes: { type: 't3.medium', count: 1 },
  workers: { web: { type: 't3.large', count: 1 } },
});
const pools = [...nuremberg, frankfurt];

// With no `store`, the secrets go to .taloskit/both/secrets.yaml.
const both = pipeline({
  clouds: [
    hcloud({ cluster, talos, zones: nuremberg.map((pool) => ({ pool, location: 'nbg1' })) }),
    aws({ cluster, talos, zones: [{ pool: frankfurt, location: 'eu-central-1' }] }),
  ],
  configs: ({ secrets, platforms }) => talosConfig({ secrets, pools, platforms, talos, kubernetes }),
});
export default both;

const onProgress = (event: ProgressEvent) => {
  if (event.type === 'finished') console.error(`done: ${describeChange(event.change)}`);
};
// Under `taloskit -f` this does nothing, and the command given there runs instead.
await (process.argv[2] === 'destroy' ? destroy : apply)(both, { confirm, onProgress });
