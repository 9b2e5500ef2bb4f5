// The offline checks that every cloud makes of its options.
import { VERSION_PATTERN, nameProblems, rangeProblems, topologyProblems, type Problem } from '@taloskit/core';
import type { CloudOptions, ZoneOptions } from '@taloskit/engine';
import { API_PORTS, type BlueprintZone } from './blueprint.js';

export interface ConnectionOptions {
  readonly endpoint?: string;
  /** For one request. Default: 30 seconds. */
  readonly requestTimeoutMs?: number;
  /** For one resource to reach the state asked for. */
  readonly actionTimeoutMs?: number;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function problemUnless(isFine: boolean, path: string, message: string): Problem[] {
  return isFine ? [] : [{ path, message }];
}

/** In the form that clouds compare: trimmed, and in lower case. */
export function normalZone<Zone extends ZoneOptions>(zone: Zone): Zone {
  const lowered = (text?: string) => text?.trim().toLowerCase();
  const { location, image, router, loadBalancer } = zone;
  return {
    ...zone,
    location: lowered(location),
    image: lowered(image),
    router: router && { type: lowered(router.type), image: lowered(router.image) },
    loadBalancer: loadBalancer && { ...loadBalancer, type: lowered(loadBalancer.type) },
  };
}

/** Paths are `option` or `ZONE-NAME.option`. */
export function optionProblems(options: CloudOptions<BlueprintZone> & ConnectionOptions): Problem[] {
  const { cluster, talos, zones, endpoint = 'https://example.com' } = options;
  const isUrl = /^https?:\/\//i.test(endpoint) && URL.canParse(endpoint);
  return [
    ...nameProblems('cluster', cluster),
    ...problemUnless(
      VERSION_PATTERN.test(talos.version.trim()),
      'talos.version',
      'needs three numbers, such as v1.13.9',
    ),
    ...problemUnless(isUrl, 'endpoint', 'is not an http or https URL; check the option, or else the environment'),
    ...rangeProblems('requestTimeoutMs', options.requestTimeoutMs ?? 1, 1, LONGEST_TIMER_MS),
    ...rangeProblems('actionTimeoutMs', options.actionTimeoutMs ?? 1, 1, LONGEST_TIMER_MS),
    ...topologyProblems(zones.map(({ pool }) => pool)),
    ...zones.flatMap((zone) =>
      zoneProblems(zone, cluster).map((it) => ({ ...it, path: `${zone.pool.zone.name}.${it.path}` })),
    ),
  ];
}

function zoneProblems(zone: BlueprintZone, cluster: string): Problem[] {
  const { pool } = zone;
  const unused = (['router', 'loadBalancer'] as const).filter((key) => zone[key]);
  return [
    ...problemUnless(pool.cluster === cluster, 'pool', `belongs to cluster "${pool.cluster}"; use one of "${cluster}"`),
    ...(zone.public
      ? unused.map((path) => ({ path, message: 'is set, but a public zone has none; remove it' }))
      : balancerProblems(zone)),
  ];
}

function balancerProblems({ pool: { nodes }, loadBalancer = {} }: ZoneOptions): Problem[] {
  if (loadBalancer === false) {
    const message = 'is false, but nothing else reaches the control planes of a private zone; remove the setting';
    return problemUnless(!nodes.some(({ role }) => role === 'control-plane'), 'loadBalancer', message);
  }
  const { services = [], pools = [] } = loadBalancer;
  const ports = services.map(({ port }) => port);
  const isPort = (port: number) => Number.isInteger(port) && port >= 1 && port <= 65535;
  return [
    ...services.flatMap(({ port, targetPort = port }, index) => {
      const path = `loadBalancer.services.${index}`;
      const isFree = !API_PORTS.includes(port) && ports.indexOf(port) === index;
      return [
        ...problemUnless(isPort(port) && isPort(targetPort), path, 'needs ports from 1 to 65535'),
        ...problemUnless(isFree, path, `listens on ${port}, which is already in use; choose another port`),
      ];
    }),
    ...pools
      .filter((name) => !nodes.some(({ role, pool }) => role === 'worker' && pool === name))
      .map((name) => ({
        path: 'loadBalancer.pools',
        message: `names "${name}", which has no workers in this zone; remove it`,
      })),
  ];
}
