// The offline checks that every cloud makes of its options.
import { VERSION_PATTERN, nameProblems, rangeProblems, throwProblems, topologyProblems } from '@taloskit/core';
import type { CloudOptions } from '@taloskit/engine';
import { API_PORTS, type BlueprintZone } from './blueprint.js';

export interface ConnectionOptions {
  readonly endpoint?: string;
  /** For one request. Default: 30 seconds. */
  readonly requestTimeoutMs?: number;
  /** For one resource to reach the state asked for. */
  readonly actionTimeoutMs?: number;
}

/** `option` is a path within the zone. */
export interface ZoneChecks {
  readonly report: (option: string, message: string) => void;
  /** Reports a value that is set and does not match. `remedy` follows the word "use". */
  readonly expect: (option: string, value: string | undefined, pattern: RegExp, remedy: string) => void;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The zones, with names of places, types and images trimmed and in lower case. Throws for all faults at once. */
export function checkedZones<Zone extends BlueprintZone>(
  subject: string,
  options: CloudOptions<Zone> & ConnectionOptions,
  checkZone?: (zone: Zone, checks: ZoneChecks) => void,
): Zone[] {
  const { cluster, talos, endpoint } = options;
  const zones = options.zones.map(normalZone);
  const problems = nameProblems('cluster', cluster);
  if (!VERSION_PATTERN.test(talos.version.trim())) {
    problems.push({ path: 'talos.version', message: `is "${talos.version}"; give a full version, such as v1.13.9` });
  }
  if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    problems.push({ path: 'endpoint', message: 'is not an http or https URL; check the option or the environment' });
  }
  for (const path of ['requestTimeoutMs', 'actionTimeoutMs'] as const) {
    problems.push(...rangeProblems(path, options[path] ?? 1, 1, LONGEST_TIMER_MS));
  }
  problems.push(...topologyProblems(zones.map(({ pool }) => pool)));
  for (const zone of zones) {
    const { pool } = zone;
    const report = (option: string, message: string) => problems.push({ path: `${pool.zone.name}.${option}`, message });
    const expect: ZoneChecks['expect'] = (option, value, pattern, remedy) => {
      if (value !== undefined && !pattern.test(value)) report(option, `is ${JSON.stringify(value)}; use ${remedy}`);
    };
    if (pool.cluster !== cluster) report('pool', `belongs to cluster "${pool.cluster}"; use one of "${cluster}"`);
    for (const key of ['router', 'loadBalancer'] as const) {
      if (zone.public && zone[key]) report(key, 'is set, but a public zone has none; remove it');
    }
    if (!zone.public) checkBalancer(zone, report);
    checkZone?.(zone, { report, expect });
  }
  throwProblems(subject, problems);
  return zones;
}

function normalZone<Zone extends BlueprintZone>(zone: Zone): Zone {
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

function checkBalancer({ pool: { nodes }, loadBalancer }: BlueprintZone, report: ZoneChecks['report']): void {
  if (loadBalancer === false && nodes.some(({ role }) => role === 'control-plane')) {
    report(
      'loadBalancer',
      'is false, but nothing else reaches the control planes of a private zone; remove the setting',
    );
  }
  const { services = [], pools = [] } = loadBalancer || {};
  const taken = new Set(API_PORTS);
  const isPort = (port: number) => Number.isInteger(port) && port >= 1 && port <= 65535;
  for (const [index, { port, targetPort = port }] of services.entries()) {
    const option = `loadBalancer.services.${index}`;
    if (!isPort(port) || !isPort(targetPort)) report(option, 'needs ports from 1 to 65535');
    if (taken.has(port)) report(option, `listens on ${port}, which is already in use; choose another port`);
    taken.add(port);
  }
  for (const name of pools.filter((it) => !nodes.some(({ role, pool }) => role === 'worker' && pool === it))) {
    report('loadBalancer.pools', `names "${name}", which has no workers in this zone; remove it`);
  }
}
