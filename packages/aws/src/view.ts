import { groupBy, type CloudView, type CostEstimate, type TalosImage } from '@taloskit/core';
import { wantedAddresses, zonePlatform } from './addresses.js';
import { planDestroy } from './destroy.js';
import { planZones, type SpecSite } from './plan.js';
import type { Region } from './region.js';
import { serverSpecs } from './servers.js';
import { ZoneSteps, type Site } from './steps.js';
import type { Zone } from './zone.js';

interface Observation {
  /** The spec's zones, live or not. */
  readonly sites: readonly SpecSite[];
  readonly dropped: readonly Site[];
  readonly regions: readonly Region[];
  readonly talos: TalosImage;
  readonly installer: string;
}

export function cloudView({ sites, dropped, regions, talos, installer }: Observation): CloudView {
  const existing = [...sites, ...dropped].filter(({ live }) => live.all.length > 0);
  const zones = sites.map(({ zone }) => zone);
  return {
    inventory: {
      zones: existing.map(({ live }) => live.summary()),
      servers: existing.flatMap(({ live }) => live.chosen('server').map((item) => live.server(item))),
    },
    platforms: Object.fromEntries(sites.map(({ zone, live }) => [zone.name, zonePlatform(zone, installer, live)])),
    reserveSteps: sites.flatMap((site) =>
      wantedAddresses(site.zone).flatMap((wanted) => new ZoneSteps(site).ensure(wanted)),
    ),
    plan: (input, options) => planZones({ ...input, sites, dropped, talos }, options),
    planDestroy: (options) => planDestroy({ sites: existing, regions }, options),
    cost: () => Promise.resolve(unpricedCost(zones)),
  };
}

/** AWS's price list is another service, with permissions of its own, so we only say what is billed. */
function unpricedCost(zones: readonly Zone[]): CostEstimate {
  const unpriced = zones.map((zone) => {
    const servers = serverSpecs(zone);
    const items = [
      ...[...groupBy(servers, ({ type }) => type)].map(([type, alike]) => `${alike.length} x ${type}`),
      `${servers.length} x gp3 disk`,
      `${wantedAddresses(zone).length} x Elastic IP`,
      ...(zone.hasBalancer ? ['1 x network load balancer'] : []),
    ];
    return `AWS zone ${zone.name}: ${items.join(', ')}, and traffic`;
  });
  return { current: 0, planned: 0, unpriced };
}
