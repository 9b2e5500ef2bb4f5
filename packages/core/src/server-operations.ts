import { change, type Change } from './changes.js';
import type { Server, ServerOperation, ZoneOptions } from './cloud-contract.js';
import type { Problem } from './errors.js';
import { PORTS } from './dial.js';
import type { NodePool } from './topology.js';

export function zoneResourceName({ cluster, zone }: NodePool, suffix?: string): string {
  return [cluster, zone.name, suffix].filter(Boolean).join('-');
}

export interface WantedServer {
  /** Absent where the spec leaves the choice to us, so that any type will do. */
  readonly type?: string;
  /** Why the live server cannot become this one in place, if it cannot. */
  readonly replaceBecause?: string;
}

/** What must happen to a live node or router. `wanted` is absent if the spec dropped it. */
export function serverOperation(server: Server, wanted: WantedServer | undefined): ServerOperation | undefined {
  if (!wanted) return { action: 'delete', server, reason: 'no longer in the spec' };
  if (server.retiring) return { action: 'replace', server, reason: 'marked for replacement' };
  if (wanted.replaceBecause) return { action: 'replace', server, reason: wanted.replaceBecause };
  if (wanted.type === undefined || wanted.type === server.type) return undefined;
  return { action: 'resize', server, type: wanted.type, reason: `${server.type} to ${wanted.type}` };
}

export function operationChange({ action, server, reason }: ServerOperation): Change {
  const isRouter = server.role === 'router';
  return change({
    id: `${action}/${server.name}`,
    action: action === 'resize' ? 'update' : action,
    kind: isRouter ? 'router' : 'node',
    name: server.name,
    zone: server.zone,
    summary: reason,
    impact: [isRouter ? 'outage' : action === 'resize' ? 'reboot' : 'data-loss'],
  });
}

export const API_PORTS: readonly number[] = [PORTS.kubernetes, PORTS.talos, PORTS.trustd];

export function hasControlPlanes({ nodes }: NodePool): boolean {
  return nodes.some(({ role }) => role === 'control-plane');
}

/** For a private zone. */
export function needsBalancer({ pool, loadBalancer }: ZoneOptions): boolean {
  return loadBalancer !== false && (hasControlPlanes(pool) || (loadBalancer?.services ?? []).length > 0);
}

/** For a private zone. Paths are `ZONE-NAME.option`. */
export function balancerProblems({ pool, loadBalancer = {} }: ZoneOptions): Problem[] {
  const path = `${pool.zone.name}.loadBalancer`;
  if (loadBalancer === false) {
    const message = 'is false, but nothing else reaches the control planes of a private zone; remove the setting';
    return hasControlPlanes(pool) ? [{ path, message }] : [];
  }
  const problems: Problem[] = [];
  const ports = [...API_PORTS];
  for (const [index, { port, targetPort = port }] of (loadBalancer.services ?? []).entries()) {
    const report = (message: string) => problems.push({ path: `${path}.services.${index}`, message });
    if (![port, targetPort].every((n) => Number.isInteger(n) && n >= 1 && n <= 65535))
      report('needs ports from 1 to 65535');
    if (ports.includes(port)) report(`listens on ${port}, which is already in use; choose another port`);
    ports.push(port);
  }
  for (const name of loadBalancer.pools ?? []) {
    if (!pool.nodes.some((node) => node.role === 'worker' && node.pool === name)) {
      problems.push({
        path: `${path}.pools`,
        message: `names "${name}", which has no workers in this zone; remove it`,
      });
    }
  }
  return problems;
}
