// One zone on Hetzner, stage by stage. It needs HCLOUD_TOKEN, or the settings of `taloskit sandbox`.
// usage: node single-zone.js [destroy]
import { describeChange, rehearsalOf, writePrivateFile, type ProgressEvent } from 'taloskit/core';
import { hcloud } from 'taloskit/hcloud';
import { networkLayout } from 'taloskit/network-layout';
import { networkZone } from 'taloskit/network-zone';
import { nodePool } from 'taloskit/node-pool';
import { fileStore, loadOrCreateSecrets, loadSecrets } from 'taloskit/secret-store';
import { talosApply } from 'taloskit/talos-apply';
import { talosConfig } from 'taloskit/talos-config';

const cluster = 'single';
const talos = { version: 'v1.13.9' };
const kubernetes = { version: 'v1.36.3' };

const { id: rehearsal = '', dial, timeScale } = rehearsalOf();
const folder = `.taloskit/${cluster}/${rehearsal}`;
const onProgress = (event: ProgressEvent) => {
  if (event.type === 'finished') console.error(`done: ${describeChange(event.change)}`);
};
const call = { onProgress, timeScale };

const zone = networkZone({ layout: networkLayout(), region: { name: 'nuremberg', id: 1 }, zone: 1 });
const pool = nodePool({
  cluster,
  zone,
  controlPlanes: { type: 'cpx22', count: 3 },
  workers: { web: { type: 'cpx32', count: 2 } },
});
const cloud = hcloud({
  cluster,
  talos,
  dial,
  zones: [{ pool, location: 'nbg1', loadBalancer: { services: [{ port: 80 }, { port: 443 }] } }],
});

if (process.argv[2] === 'destroy') {
  console.log(`Deleted ${(await cloud.destroy(call)).changes.length} resources.`);
} else {
  // New secrets would not open a cluster that exists.
  const store = fileStore({ path: `${folder}/secrets.yaml` });
  const secrets = (await cloud.exists(call)) ? await loadSecrets(store) : await loadOrCreateSecrets(store);
  const settings = { secrets, pools: [pool], talos, kubernetes };

  // Planning with stand-in addresses finds a bad patch or a sold-out type before anything is billed.
  await cloud.plan(talosConfig({ ...settings, platforms: await cloud.platforms(call) }), call);
  const configs = talosConfig({ ...settings, platforms: await cloud.reserve(call) });
  const infra = await cloud.apply(configs, call);

  const { servers, bootstrapRecord } = infra;
  const result = await talosApply({ configs, secrets, servers, bootstrapRecord, dial, ...call });
  await writePrivateFile(`${folder}/kubeconfig`, result.kubeconfig.reveal());
  const made = infra.changes.length + result.changes.length;
  const { healthy, summary } = result.health;
  console.log(healthy ? `${cluster} is healthy after ${made} changes.` : `Made ${made} changes, but ${summary}.`);
}
