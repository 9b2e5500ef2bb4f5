// The working directory's cluster.yaml as a pipeline. Run with node, it plans; `taloskit -f` takes it too.
import { pipeline, plan } from 'taloskit/cluster';
import { loadYaml } from 'taloskit/core';
import { hcloud } from 'taloskit/hcloud';
import { networkLayout } from 'taloskit/network-layout';
import { nodePool } from 'taloskit/node-pool';
import { talosConfig } from 'taloskit/talos-config';
import { sitesOf } from './sites.js';

const { name: cluster, talos, kubernetes, regions, manifests } = (await loadYaml('cluster.yaml')).values()[0];
const zones = sitesOf(regions, networkLayout()).map(({ location, machines, zone }) => ({
  location,
  pool: nodePool({ cluster, zone, ...machines }),
}));
const pools = zones.map(({ pool }) => pool);
const bench = pipeline({
  clouds: [hcloud({ cluster, talos, zones })],
  configs: (input) => talosConfig({ ...input, pools, talos, kubernetes }),
  manifests,
});

// As the command does, it ends with 2 if there are changes.
if (process.argv[1] === import.meta.filename && (await plan(bench)).changes.length > 0) process.exitCode = 2;

export default bench;
