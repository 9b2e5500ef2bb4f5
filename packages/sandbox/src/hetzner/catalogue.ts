// What Hetzner offers. Prices are close to the real ones, but are no quotation.
import { invalid } from './errors.js';

export type Architecture = 'x86' | 'arm';

const places = [
  ['fsn1', 'Falkenstein', 'DE', 'eu-central', 50.48, 12.37],
  ['nbg1', 'Nuremberg', 'DE', 'eu-central', 49.45, 11.08],
  ['hel1', 'Helsinki', 'FI', 'eu-central', 60.17, 24.94],
  ['ash', 'Ashburn, VA', 'US', 'us-east', 39.05, -77.49],
  ['hil', 'Hillsboro, OR', 'US', 'us-west', 45.54, -122.95],
  ['sin', 'Singapore', 'SG', 'ap-southeast', 1.28, 103.83],
] as const;

export const LOCATIONS = places.map(([name, city, country, network_zone, latitude, longitude], index) => {
  return { id: index + 1, name, description: city, country, city, latitude, longitude, network_zone };
});
export type Location = (typeof LOCATIONS)[number];

const EUROPE = ['fsn1', 'nbg1', 'hel1'];
const EVERYWHERE = LOCATIONS.map(({ name }) => name);

/** Name, cores, GB of memory, GB of disk, EUR a month. */
type Size = readonly [string, number, number, number, number];

// prettier-ignore
const LINES: readonly (readonly [locations: string[], sizes: Size[]])[] = [
  [EUROPE, [['cx23', 2, 4, 40, 5.49], ['cx33', 4, 8, 80, 8.49], ['cx43', 8, 16, 160, 15.99], ['cx53', 16, 32, 320, 29.49]]],
  [EUROPE, [['cax11', 2, 4, 40, 5.99], ['cax21', 4, 8, 80, 10.49], ['cax31', 8, 16, 160, 20.99], ['cax41', 16, 32, 320, 40.99]]],
  [[...EUROPE, 'sin'], [
    ['cpx02', 1, 1, 20, 5.99], ['cpx12', 1, 2, 40, 11.49], ['cpx22', 2, 4, 80, 19.49], ['cpx32', 4, 8, 160, 35.49],
    ['cpx42', 8, 16, 320, 69.49], ['cpx52', 12, 24, 480, 100.49], ['cpx62', 16, 32, 640, 129.99],
  ]],
  [['ash', 'hil'], [
    ['cpx11', 2, 2, 40, 17.49], ['cpx21', 3, 4, 80, 31.99], ['cpx31', 4, 8, 160, 62.49], ['cpx41', 8, 16, 240, 120.49],
    ['cpx51', 16, 32, 360, 237.99],
  ]],
  [EVERYWHERE, [
    ['ccx13', 2, 8, 80, 42.99], ['ccx23', 4, 16, 160, 85.99], ['ccx33', 8, 32, 240, 138.49], ['ccx43', 16, 64, 360, 275.99],
    ['ccx53', 32, 128, 600, 533.49], ['ccx63', 48, 192, 960, 853.49],
  ]],
];

export const INCLUDED_TRAFFIC = 20 * 2 ** 40;
const VAT_PERCENT = 19;
const BILLED_HOURS = 624;

const price = (net: number) => ({ net: net.toFixed(10), gross: (net * (1 + VAT_PERCENT / 100)).toFixed(10) });

function rent(location: string, monthly: number) {
  return { location, price_hourly: price(Number((monthly / BILLED_HOURS).toFixed(4))), price_monthly: price(monthly) };
}

function prices(locations: readonly string[], monthly: number) {
  const traffic = { included_traffic: INCLUDED_TRAFFIC, price_per_tb_traffic: price(1) };
  return locations.map((location) => ({ ...rent(location, monthly), ...traffic }));
}

export const SERVER_TYPES = LINES.flatMap(([locations, sizes]) => sizes.map((size) => ({ locations, size }))).map(
  ({ locations, size: [name, cores, memory, disk, monthly] }, index) => {
    const architecture: Architecture = name.startsWith('cax') ? 'arm' : 'x86';
    return {
      id: 101 + index,
      name,
      description: name.toUpperCase(),
      cores,
      memory,
      disk,
      architecture,
      storage_type: 'local',
      cpu_type: name.startsWith('ccx') ? 'dedicated' : 'shared',
      deprecation: null,
      prices: prices(locations, monthly),
      locations: LOCATIONS.filter((location) => locations.includes(location.name)),
    };
  },
);
export type ServerType = (typeof SERVER_TYPES)[number];

const balancerSizes = [
  ['lb11', 5, 25, 10_000, 6.99],
  ['lb21', 15, 75, 20_000, 21.49],
  ['lb31', 30, 150, 40_000, 42.99],
] as const;

export const BALANCER_TYPES = balancerSizes.map(([name, max_services, max_targets, max_connections, monthly], i) => ({
  id: i + 1,
  name,
  description: name.toUpperCase(),
  max_services,
  max_targets,
  max_connections,
  max_assigned_certificates: 10,
  deprecation: null,
  prices: prices(EVERYWHERE, monthly),
}));
export type BalancerType = (typeof BALANCER_TYPES)[number];

export const PRICING = {
  currency: 'EUR',
  vat_rate: VAT_PERCENT.toFixed(6),
  primary_ips: Object.entries({ ipv4: 0.5, ipv6: 0 }).map(([type, monthly]) => {
    return { type, prices: EVERYWHERE.map((location) => rent(location, monthly)) };
  }),
  floating_ips: Object.entries({ ipv4: 3, ipv6: 1 }).map(([type, monthly]) => {
    return { type, prices: EVERYWHERE.map((location) => ({ location, price_monthly: price(monthly) })) };
  }),
  floating_ip: { price_monthly: price(3) },
  image: { price_per_gb_month: price(0.0143) },
  volume: { price_per_gb_month: price(0.0572) },
  server_backup: { percentage: '20.000000' },
  server_types: SERVER_TYPES.map(({ id, name, prices }) => ({ id, name, prices })),
  load_balancer_types: BALANCER_TYPES.map(({ id, name, prices }) => ({ id, name, prices })),
};

/** Finds what a request's field names, by id or name. */
export function lookUp<T extends { id: number; name: string }>(all: readonly T[], field: string, key: string | number) {
  return all.find(({ id, name }) => name === key || String(id) === String(key)) ?? invalid(field, `${key} is unknown`);
}
