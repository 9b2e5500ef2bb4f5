// Pure: net monthly prices.
import type { CostEstimate } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { monthlyPrice } from './catalog.js';
import type { Choices } from './choices.js';
import type { State } from './live.js';
import type { Priced, Pricing } from './wire.js';

const IPV4 = 'ipv4';

type Item = readonly [name: string | undefined, location: string];

export function estimateCost({ owned, zones }: State, choices: Choices, pricing: Pricing): CostEstimate {
  const priceList = new Map<string | undefined, Priced>([
    ...[...pricing.server_types, ...pricing.load_balancer_types].map((it) => [it.name, it] as const),
    ...pricing.primary_ips.map((it) => [it.type, it] as const),
  ]);
  const current = [
    ...owned.servers.map((it): Item => [it.server_type.name, it.location.name]),
    ...owned.load_balancers.map((it): Item => [it.load_balancer_type.name, it.location.name]),
    ...owned.primary_ips.map((it): Item => [IPV4, it.location.name]),
  ];
  const planned = zones.flatMap(({ desired: zone, servers, balancer, balancerAddress }) => {
    const names = [
      ...servers.map(
        ({ desired, live }) => desired.type ?? choices.orders.get(desired.name)?.type.name ?? live?.server_type.name,
      ),
      IPV4,
      ...(zone.balancer ? [choices.balancerTypes.get(zone.name)?.name] : []),
      ...(zone.balancer && (balancerAddress || !balancer) ? [IPV4] : []),
    ];
    return names.map((name): Item => [name, zone.location]);
  });

  const price = ([name, location]: Item) => monthlyPrice(priceList.get(name), location);
  const total = (items: readonly Item[]) =>
    Math.round(items.reduce((sum, it) => sum + (price(it) ?? 0), 0) * 100) / 100;
  const unlisted = [...current, ...planned].filter((item) => price(item) === undefined);
  return {
    currency: pricing.currency,
    current: total(current),
    planned: total(planned),
    unpriced: [
      ...uniq(unlisted.map(([name, location]) => `${name ?? 'a server'} in ${location}`)),
      ...(planned.length > 0 ? ['Hetzner snapshots, volumes and extra traffic'] : []),
    ],
  };
}
