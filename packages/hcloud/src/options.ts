import { blueprintOf, normalZone, optionProblems, problemUnless, type ConnectionOptions } from '@taloskit/cloud-kit';
import { LABEL_VALUE, Secret, reveal, throwProblems, type Dial, type Problem } from '@taloskit/core';
import type { CloudOptions, Environment, ZoneOptions } from '@taloskit/engine';
import { sharedOf } from './desired.js';
import type { Connection } from './transport.js';

export interface HcloudOptions extends CloudOptions, ConnectionOptions {
  /** Default: `HCLOUD_TOKEN`. Needed only from the first call on. */
  readonly token?: string | Secret;
  /** Default: `HCLOUD_ENDPOINT`, or else Hetzner's own API. */
  readonly endpoint?: string;
  /** Where snapshots come from. Default: Sidero's public Image Factory. */
  readonly imageFactoryUrl?: string;
  /** For SSH to the server that builds a snapshot. Default: connect directly. */
  readonly dial?: Dial;
  /** For one action, such as creating a server or a snapshot. Default: 20 minutes. */
  readonly actionTimeoutMs?: number;
}

export interface Settings extends Connection, CloudOptions, Pick<HcloudOptions, 'imageFactoryUrl' | 'dial'> {
  readonly actionTimeoutMs: number;
}

export const SERVERS_PER_NETWORK = 100;
const LONGEST_SELECTOR = 1000;
const HOST_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/i;

/** Fills in defaults, and throws for everything that Hetzner would refuse and that can be seen offline. */
export function settingsFrom(options: HcloudOptions, { env, rehearsal, ...environment }: Environment): Settings {
  const {
    cluster,
    talos,
    requestTimeoutMs = environment.requestTimeoutMs ?? 30_000,
    actionTimeoutMs = 1_200_000,
  } = options;
  const own: Partial<HcloudOptions> = rehearsal === undefined ? options : {};
  const { token = env.HCLOUD_TOKEN, imageFactoryUrl = env.TALOSKIT_IMAGE_FACTORY_URL, dial = environment.dial } = own;
  const endpoint = (own.endpoint ?? env.HCLOUD_ENDPOINT)?.trim() || 'https://api.hetzner.cloud/v1';
  const zones = options.zones.map(normalZone);
  const settings = { cluster, talos, zones, endpoint, imageFactoryUrl, dial, requestTimeoutMs, actionTimeoutMs };
  throwProblems('The Hetzner set-up', [...optionProblems(settings), ...zones.flatMap(zoneProblems)]);
  return { ...settings, token: token === undefined ? undefined : new Secret(reveal(token)) };
}

function zoneProblems(zone: ZoneOptions): Problem[] {
  const { location, image } = zone;
  const blueprint = blueprintOf([zone]);
  const { name, servers } = blueprint;
  const { balancer } = sharedOf(blueprint);
  return [
    ...problemUnless(
      blueprint.router !== undefined,
      `${name}.public`,
      'is set, but zones on Hetzner are private; remove it',
    ),
    ...problemUnless(
      /^[a-z]{3}\d?$/.test(location),
      `${name}.location`,
      `is ${JSON.stringify(location)}; use a Hetzner location such as fsn1, nbg1, hel1, ash, hil or sin`,
    ),
    ...problemUnless(
      image === undefined || /^[1-9]\d{0,15}$/.test(image),
      `${name}.image`,
      `is ${JSON.stringify(image)}; use a snapshot's numeric id, or leave it out to have one found or built`,
    ),
    ...problemUnless(
      servers.length <= SERVERS_PER_NETWORK,
      `${name}.workers`,
      `make ${servers.length} servers with the zone's others and its router, but a Hetzner network holds ` +
        `${SERVERS_PER_NETWORK}; move some to another zone`,
    ),
    ...servers.flatMap((server) =>
      problemUnless(
        HOST_NAME.test(server.name) && Object.values(server.labels).every((value) => LABEL_VALUE.test(value)),
        `${name}.pool`,
        `has the server "${server.name}", whose name or pool Hetzner would refuse; use up to 63 letters, digits and inner hyphens`,
      ),
    ),
    ...problemUnless(
      (balancer?.selectors ?? []).every(({ length }) => length <= LONGEST_SELECTOR),
      `${name}.loadBalancer.pools`,
      `make a label selector longer than Hetzner's ${LONGEST_SELECTOR} characters; name fewer pools`,
    ),
  ];
}
