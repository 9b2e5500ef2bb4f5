import { FINGERPRINT_LABEL, LABELS, RETIRING, createCloud, parseVersion } from '@taloskit/core';
import type { Cloud, CloudDriver, Server } from '@taloskit/core';
import { installerImage, schematicFor, schematicId } from '@taloskit/image-factory';
import { Actions } from './actions.js';
import { Api } from './api.js';
import { readCatalog } from './catalog.js';
import { labelFixes, recordFixes } from './drift.js';
import { PROVIDER, listOwned, platformsOf, stateOf } from './live.js';
import { lockStore } from './lock-store.js';
import { once } from './once.js';
import { settingsFrom, type HcloudOptions, type Settings } from './options.js';
import { Project } from './project.js';
import { resize } from './resize.js';
import { createTransport } from './transport.js';
import { viewOf } from './view.js';
import type { LiveServer, Network, Pricing } from './wire.js';

/** A cluster's zones on Hetzner Cloud. Does no I/O, and needs no token, until one of its methods is called. */
export function hcloud(options: HcloudOptions): Cloud {
  return createCloud(createDriver(settingsFrom(options)));
}

function createDriver(settings: Settings): CloudDriver {
  const { cluster, talos, zones } = settings;
  const api = new Api(createTransport(settings));
  const project = new Project(api, new Actions(api, settings.actionTimeoutMs), cluster);
  const version = parseVersion(talos.version).tag;
  const installer = installerImage({ platform: PROVIDER, schematicId: schematicId(schematicFor(talos)), version });
  const session = {
    project,
    settings,
    installer,
    catalog: once((options) => readCatalog(api, zones, options)),
    pricing: once((options) => api.read<Pricing>('/pricing', 'pricing', {}, options)),
  };
  const locks = [lockStore(project)];
  const target = ({ id, name }: Server) => ({ id: Number(id), name });

  return {
    provider: PROVIDER,
    cluster,
    zones: zones.map(({ options }) => options),
    standIns: platformsOf(
      zones.map((desired) => ({ desired, servers: [] })),
      installer,
    ),
    lockStores: () => locks,

    // One list covers all of a project's locations.
    async observe(options) {
      const owned = await listOwned(project, options);
      const servers = owned.servers.map((server) =>
        options.assumeRetiring?.includes(server.name)
          ? { ...server, labels: { ...server.labels, ...RETIRING } }
          : server,
      );
      return viewOf(stateOf(zones, { ...owned, servers }), session);
    },

    async findCluster(fingerprint, options) {
      const [network] = await api.list('networks', { label_selector: `${FINGERPRINT_LABEL}=${fingerprint}` }, options);
      return network?.labels[LABELS.cluster];
    },

    async writeRecord(record, options) {
      const fixes = (live: Network) => recordFixes(live, record);
      const networks = await project.owned('networks', options);
      await Promise.all(networks.map((network) => project.converge('networks', network, fixes, options)));
    },

    async retireServer(server, options) {
      const live = await api.find<LiveServer>(`/servers/${server.id}`, 'server', options);
      if (live) await project.converge('servers', live, (it) => labelFixes(it, RETIRING), options);
    },

    deleteServer: (server, options) => project.remove('servers', target(server), options),
    resizeServer: (server, type, options) => resize(project, target(server), type, options),
  };
}
