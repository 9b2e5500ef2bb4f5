// A third cloud, on public exports alone. Its zones are public: each node has an address, and there is no router.
import { LABELS, RETIRING, checkedZones, cloudDriver, named, ownerLabels } from 'taloskit/cloud-kit';
import { serverChanges, userDataFor } from 'taloskit/cloud-kit';
import { Secret, throwProblems } from 'taloskit/core';
import { FINGERPRINT_LABEL, encodeRecord, isRecordLabel } from 'taloskit/engine';
import { schematicFor, schematicId } from 'taloskit/image-factory';

/** `service` gives the cloud's API when it is first needed. */
export const acmeProvider = (service) => ({
  id: 'acme',
  title: 'Acme',
  sandbox: { variable: 'ACME_ENDPOINT' },
  defaults: { cloud: 3 },
  schema: (z) => ({ rack: z.string().describe('Acme only. Where new servers are placed.').optional() }),
  starter: (withControlPlanes) => `  north:
    id: 3
    provider: acme
    location: oslo
    zones:
      1:
        ${withControlPlanes ? 'controlPlanes: { type: small, count: 1 }' : ''}
        workers:
          general: { type: small, count: 1 }
`,

  connect(options) {
    const zones = checkedZones(
      'The Acme set-up',
      { ...options, zones: options.zones.map((zone) => ({ ...zone, public: true })) },
      ({ rack }, { expect }) => expect('rack', rack, /^r\d+$/, 'a rack, such as r1'),
    );
    return cloudDriver({ ...options, zones }, acmeApi(service, options));
  },
});

function resourceOf(item) {
  const { kind, id, name, labels, ip, location, privateIp: address, type, running } = item;
  const server = kind === 'server' ? { location, address, type, running } : undefined;
  return { kind, id, name, labels, zone: labels[LABELS.zone], role: labels[LABELS.role], publicAddress: ip, server };
}

function acmeApi(service, { cluster, talos }) {
  const owned = (kind) =>
    service()
      .list(kind)
      .filter(({ labels }) => labels[LABELS.cluster] === cluster);

  /** `fields` is asked only at creation, when all that the resource depends on exists. */
  const wanted = ({ name: zone, live }, { kind, name, labels, dependsOn = [] }, fields = () => ({})) => ({
    kind,
    name,
    zone,
    dependsOn,
    live: live.find(kind, name),
    create: async () => live.add(resourceOf(service().create({ kind, name, labels, ...fields() }))),
  });

  function wantedIn(network, { configs, record }) {
    const { home, live, servers } = network;
    const { name, labels } = named(home, 'network', '');
    const vpc = wanted(network, { kind: 'network', name, labels: { ...labels, ...encodeRecord(record) } });
    const wantedServer = (spec) => {
      const userData = userDataFor(spec, { network, configs }, { limit: 65_536 });
      if (!(userData instanceof Secret)) throwProblems('The Acme set-up', [userData]);
      return wanted(network, { ...spec, kind: 'server', dependsOn: [vpc] }, () => ({
        type: spec.type,
        location: spec.location,
        rack: home.rack,
        network: live.find('network', name).id,
        privateIp: spec.address,
        publicIp: live.find('address', spec.name).publicAddress,
        image: { version: talos.version, schematic: schematicId(schematicFor(talos)) },
        userData: userData.reveal(),
      }));
    };
    return [vpc, ...servers.map(wantedServer)];
  }

  const lockLabels = (labels) => ({ ...labels, ...ownerLabels({ cluster, role: 'lock' }) });
  const lock = {
    create: async (labels) => Boolean(service().create({ kind: 'lock', name: cluster, labels: lockLabels(labels) })),
    read: async () => owned('lock')[0],
    renew: async (id, labels) => service().update(id, { labels: lockLabels(labels) }),
    remove: async (id) => service().remove(id),
  };

  return {
    provider: 'acme',
    platform: { name: 'nocloud', installDisk: '/dev/sda', metadataReachableByPods: false },
    dependencies: { server: ['address'], address: ['network'] },
    lockStores: () => [lock],

    list: async () => ['network', 'address', 'server'].flatMap(owned).map(resourceOf),
    check: async ({ networks }) => ({
      operations: networks.flatMap((network) => serverChanges(network)).flatMap(({ operation }) => operation ?? []),
    }),
    addresses: (network) =>
      network.addresses.map(({ name, role }) =>
        wanted(network, { ...named(network.home, role), kind: 'address', name }),
      ),
    resources: async ({ networks }, input) => ({ wanted: networks.flatMap((network) => wantedIn(network, input)) }),
    remove: async ({ id }) => service().remove(id),

    findCluster: async (fingerprint) =>
      service()
        .list('network')
        .find(({ labels }) => labels[FINGERPRINT_LABEL] === fingerprint)?.labels[LABELS.cluster],
    async writeRecord(record) {
      for (const { id, labels } of owned('network')) {
        const others = Object.entries(labels).filter(([key]) => !isRecordLabel(key));
        service().update(id, { labels: { ...Object.fromEntries(others), ...encodeRecord(record) } });
      }
    },
    async retireServer({ id }) {
      const labels = owned('server').find((it) => it.id === id)?.labels;
      service().update(id, { labels: { ...labels, ...RETIRING } });
    },
    deleteServer: async ({ id }) => service().remove(id),
    resizeServer: async ({ id }, type) => void service().update(id, { type }),
  };
}
