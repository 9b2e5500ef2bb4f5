// One control-plane config and one web config for each region, for machines that a cloud's own groups start.
// Offline. Give it the folder to write to; a second run keeps the secrets and writes the same configs.
import { join } from 'node:path';
import { writePrivateFile, type Secret } from 'taloskit/core';
import { networkLayout } from 'taloskit/network-layout';
import { networkZone } from 'taloskit/network-zone';
import { fileStore, loadOrCreateSecrets } from 'taloskit/secret-store';
import { poolConfig, talosconfig, type ConfigPatch } from 'taloskit/talos-config';

const folder = process.argv[2];
if (!folder) {
  console.error('Give the folder to write the configs to.');
  process.exit(1);
}

const cluster = 'pools';
const endpoint = 'api.pools.example.com';
const regions = [
  { name: 'de-fra-1', id: 1 },
  { name: 'de-muc-1', id: 2 },
];

const layout = networkLayout();
const secrets = await loadOrCreateSecrets(fileStore({ path: join(folder, 'secrets.yaml') }));

const write = async (name: string, content: Secret) => {
  await writePrivateFile(join(folder, name), content.reveal());
  console.log(join(folder, name));
};

for (const region of regions) {
  const zone = networkZone({ layout, region, zone: 1 });
  // Host 5 of the zone, which its control planes share on their private interface.
  const vip = zone.loadBalancer;
  const labels = { 'topology.kubernetes.io/region': region.name, 'topology.kubernetes.io/zone': region.name };
  const common = {
    secrets,
    cluster,
    endpoint,
    layout,
    subnet: zone.cidr,
    kubeSpan: true,
    talos: { version: 'v1.12.6' },
    kubernetes: { version: 'v1.35.2' },
  };

  const holdVip: ConfigPatch = {
    machine: { network: { interfaces: [{ interface: 'eth1', dhcp: true, vip: { ip: vip } }] } },
  };
  const controlPlane = poolConfig({
    ...common,
    role: 'control-plane',
    labels,
    certSANs: [endpoint, vip],
    patches: [holdVip],
  });
  await write(`controlplane-${region.name}.yaml`, controlPlane);

  const useVip: ConfigPatch = {
    machine: {
      network: {
        interfaces: [{ interface: 'eth1', dhcp: true }],
        extraHostEntries: [{ ip: vip, aliases: [endpoint] }],
      },
    },
  };
  const web = poolConfig({
    ...common,
    role: 'worker',
    labels: { ...labels, 'project.io/node-pool': 'web' },
    patches: [useVip],
  });
  await write(`web-${region.name}.yaml`, web);
}

// Never the VIP: it goes away with etcd, which is when the Talos API is needed most.
await write('talosconfig', talosconfig({ secrets, cluster, endpoints: [endpoint] }));
