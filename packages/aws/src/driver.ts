import { FINGERPRINT_LABEL, LABELS, RETIRING, createCloud, encodeRecord, isRecordLabel } from '@taloskit/core';
import type { Cloud, CloudDriver } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { installerFor, zonePlatform } from './addresses.js';
import { Api } from './api.js';
import { Catalogue } from './catalogue.js';
import { mend } from './converge.js';
import { EC2_LISTERS, listAll, listOwned } from './listing.js';
import { ObservedZone, PROVIDER, observedZones } from './live-zone.js';
import { lockStore } from './lock-store.js';
import { recordFixes } from './network.js';
import type { AwsOptions } from './options.js';
import { Region } from './region.js';
import { checkRegions } from './regions.js';
import { filters } from './requests.js';
import { sdkTransport } from './sdk.js';
import { deleteServer, resizeServer, retireServer } from './server-control.js';
import { cloudView } from './view.js';
import type { Goal } from './wanted.js';
import { checkedZones } from './zone.js';

/** A cluster's zones on AWS. It checks the options, and neither loads the SDK nor needs credentials until first used. */
export function aws(options: AwsOptions): Cloud {
  return createCloud(awsDriver(options));
}

function awsDriver(settings: AwsOptions): CloudDriver {
  const { cluster, talos, requestTimeoutMs, actionTimeoutMs } = settings;
  const zones = checkedZones(settings);
  const installer = installerFor(talos);
  const transport = sdkTransport(settings);
  const connections = new Map<string, { region: Region; catalogue: Catalogue }>();
  const locationsWith = (more: readonly string[] = []) =>
    uniq([...zones.map(({ location }) => location), ...more]).sort();

  function connect(location: string) {
    let connection = connections.get(location);
    if (!connection) {
      const api = new Api(location, transport, requestTimeoutMs);
      connection = { region: new Region(api, cluster, actionTimeoutMs), catalogue: new Catalogue(api) };
      connections.set(location, connection);
    }
    return connection;
  }

  return {
    provider: PROVIDER,
    cluster,
    zones,
    standIns: Object.fromEntries(zones.map((zone) => [zone.name, zonePlatform(zone, installer)])),

    async observe(options) {
      await checkRegions(zones, (location) => connect(location).region.api, options);
      const regions = locationsWith(options.locations).map((location) => connect(location).region);
      const lists = regions.map(async (region) => {
        const items = (await listAll(region, options)).map((item) =>
          item.kind === 'server' && options.assumeRetiring?.includes(item.name)
            ? { ...item, tags: { ...item.tags, ...RETIRING } }
            : item,
        );
        return observedZones(region.api.region, items);
      });
      const observed = (await Promise.all(lists)).flat();
      const sites = zones.map((zone) => {
        const found = observed.find(({ name, location }) => name === zone.name && location === zone.location);
        return { zone, live: found ?? new ObservedZone(zone), ...connect(zone.location) };
      });
      const dropped = observed
        .filter((live) => !sites.some((site) => site.live === live))
        .map((live) => ({ live, ...connect(live.location) }));
      return cloudView({ sites, dropped, regions, talos, installer });
    },

    async findCluster(fingerprint, options) {
      const Filters = filters({ [`tag:${FINGERPRINT_LABEL}`]: fingerprint });
      const lists = locationsWith().map((location) =>
        EC2_LISTERS.network(connect(location).region.api, Filters, options),
      );
      return (await Promise.all(lists)).flat()[0]?.tags[LABELS.cluster];
    },

    async writeRecord(record, options) {
      const labels = encodeRecord(record);
      const writes = locationsWith(options.locations).map(async (location) => {
        const { region } = connect(location);
        const networks = await listOwned(region, { kind: 'network' }, options);
        const mends = networks
          .filter(({ tags }) => Object.keys(tags).some(isRecordLabel))
          .map((live) => {
            const goal: Goal<'network'> = { ...live, fixes: (network) => recordFixes(network, labels) };
            return mend(region, { goal, live }, options);
          });
        await Promise.all(mends);
      });
      await Promise.all(writes);
    },

    // Each has an `Api` of its own, so that a renewal never queues behind launches.
    lockStores: (locations) =>
      locationsWith(locations).map((location) => lockStore(new Api(location, transport, requestTimeoutMs), cluster)),

    retireServer: (server, options) => retireServer(connect(server.location).region, server, options),
    deleteServer: (server, options) => deleteServer(connect(server.location).region, server, options),
    resizeServer: (server, type, options) => resizeServer(connect(server.location), { server, type }, options),
  };
}
