import { LABEL_VALUE, Secret, VERSION_PATTERN, reveal } from '@taloskit/core';
import { balancerProblems, nameProblems, rangeProblems, throwProblems, topologyProblems } from '@taloskit/core';
import type { CloudOptions, Dial, Problem, ZoneOptions } from '@taloskit/core';
import { desiredZone, type DesiredZone } from './desired.js';
import type { Connection } from './transport.js';

export interface HcloudOptions extends CloudOptions<ZoneOptions> {
  /** Default: `HCLOUD_TOKEN`. Needed only from the first call on. */
  readonly token?: string | Secret;
  /** Default: `HCLOUD_ENDPOINT`, or else Hetzner's own API. */
  readonly endpoint?: string;
  /** Where snapshots come from. Default: Sidero's public Image Factory. */
  readonly imageFactoryUrl?: string;
  /** For SSH to the server that builds a snapshot. Default: connect directly. */
  readonly dial?: Dial;
  /** For one request. Default: 30 seconds. */
  readonly requestTimeoutMs?: number;
  /** For one action, such as creating a server or a snapshot. Default: 20 minutes. */
  readonly actionTimeoutMs?: number;
}

export interface Settings extends Connection, Pick<HcloudOptions, 'cluster' | 'talos' | 'imageFactoryUrl' | 'dial'> {
  readonly zones: readonly DesiredZone[];
  readonly actionTimeoutMs: number;
}

export const SERVERS_PER_NETWORK = 100;
const LONGEST_SELECTOR = 1000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const HOST_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/i;

/** Fills in defaults, and throws for everything that Hetzner would refuse and that can be seen offline. */
export function settingsFrom(options: HcloudOptions): Settings {
  const { cluster, talos, imageFactoryUrl, dial, requestTimeoutMs = 30_000, actionTimeoutMs = 1_200_000 } = options;
  const token = options.token ?? process.env.HCLOUD_TOKEN;
  const endpoint = (options.endpoint ?? process.env.HCLOUD_ENDPOINT)?.trim() || 'https://api.hetzner.cloud/v1';
  const zones = options.zones.map((zone) => desiredZone({ ...zone, location: zone.location.trim().toLowerCase() }));
  throwProblems('The Hetzner set-up', [
    ...nameProblems('cluster', cluster),
    ...unless(VERSION_PATTERN.test(talos.version.trim()), 'talos.version', 'needs three numbers, such as v1.13.9'),
    ...unless(
      /^https?:\/\//i.test(endpoint) && URL.canParse(endpoint),
      'endpoint',
      '(HCLOUD_ENDPOINT) is not a URL such as https://api.hetzner.cloud/v1',
    ),
    ...rangeProblems('requestTimeoutMs', requestTimeoutMs, 1, LONGEST_TIMER_MS),
    ...rangeProblems('actionTimeoutMs', actionTimeoutMs, 1, LONGEST_TIMER_MS),
    ...topologyProblems(options.zones.map(({ pool }) => pool)),
    ...zones.flatMap((zone) => zoneProblems(cluster, zone)),
  ]);
  const secret = token === undefined ? undefined : new Secret(reveal(token));
  return { cluster, talos, zones, token: secret, endpoint, imageFactoryUrl, dial, requestTimeoutMs, actionTimeoutMs };
}

function unless(isFine: boolean, path: string, message: string): Problem[] {
  return isFine ? [] : [{ path, message }];
}

function zoneProblems(cluster: string, { name, location, options, servers, balancer }: DesiredZone): Problem[] {
  const { pool, image } = options;
  return [
    ...unless(pool.cluster === cluster, `${name}.pool`, `belongs to cluster "${pool.cluster}"; use "${cluster}"`),
    ...unless(
      /^[a-z]{3}\d?$/.test(location),
      `${name}.location`,
      `is ${JSON.stringify(location)}; use a Hetzner location such as fsn1, nbg1, hel1, ash, hil or sin`,
    ),
    ...unless(
      image === undefined || /^[1-9]\d{0,15}$/.test(image),
      `${name}.image`,
      `is ${JSON.stringify(image)}; use a snapshot's numeric id, or leave it out to have one found or built`,
    ),
    ...unless(
      servers.length <= SERVERS_PER_NETWORK,
      `${name}.workers`,
      `make ${servers.length} servers with the zone's others and its router, but a Hetzner network holds ` +
        `${SERVERS_PER_NETWORK}; move some to another zone`,
    ),
    ...servers.flatMap((server) =>
      unless(
        HOST_NAME.test(server.name) && Object.values(server.labels).every((value) => LABEL_VALUE.test(value)),
        `${name}.pool`,
        `has the server "${server.name}", whose name or pool Hetzner would refuse; use up to 63 letters, digits and inner hyphens`,
      ),
    ),
    ...balancerProblems(options),
    ...unless(
      (balancer?.selectors ?? []).every(({ length }) => length <= LONGEST_SELECTOR),
      `${name}.loadBalancer.pools`,
      `make a label selector longer than Hetzner's ${LONGEST_SELECTOR} characters; name fewer pools`,
    ),
  ];
}
