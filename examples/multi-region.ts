// Nuremberg and Falkenstein, three zones each. It needs HCLOUD_TOKEN, or the settings of `taloskit sandbox`.
// usage: node multi-region.js [destroy], or taloskit COMMAND -f multi-region.js
import { apply, destroy, pipeline } from 'taloskit/cluster';
import { describeChange, type ProgressEvent } from 'taloskit/core';
import { hcloud } from 'taloskit/hcloud';
import { networkLayout } from 'taloskit/network-layout';
import { networkZone } from 'taloskit/network-zone';
import { nodePool } from 'taloskit/node-pool';
import { fileStore } from 'taloskit/secret-store';
import { talosConfig, type ConfigPatch } from 'taloskit/talos-config';
import { confirm } from './confirm.js';

const cluster = 'demo';
const talos = { version: 'v1.13.9' };
const kubernetes = { version: 'v1.36.3' };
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

const demo = pipeline({
  clouds: [hcloud({ cluster, talos, zones })],
  store: fileStore({ path: `.taloskit/${cluster}/secrets.yaml` }),
  configs: ({ secrets, platforms }) =>
    talosConfig({ secrets, pools, platforms, talos, kubernetes, patches: { all: [kernel] } }),
});
export default demo;

const onProgress = (event: ProgressEvent) => {
  if (event.type === 'finished') console.error(`done: ${describeChange(event.change)}`);
};
// Under `taloskit -f` this does nothing, and the command given there runs instead.
await (process.argv[2] === 'destroy' ? destroy : apply)(demo, { confirm, onProgress });
