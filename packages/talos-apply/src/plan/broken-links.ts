// What a plan could not see, or cannot trust, and why.
import { serverRef, type Plan } from '@taloskit/engine';
import type { RouterRef } from '../fleet.js';
import { describeFault } from '../links.js';
import type { PlanContext } from './context.js';
import type { Draft } from './rollout.js';

/** Those that their cloud calls running. For the others the plan has a change. */
function failingRouters({ fleet, chain }: PlanContext) {
  return [...chain.routers].filter(([{ name }]) => !fleet.cloud?.outages.servers.has(name));
}

export function unknownParts(context: PlanContext, hasCluster: boolean): Plan['unknown'] {
  const { fleet, state, chain } = context;
  const parts = [
    ...failingRouters(context).map(([router, { reason }]) => ({ ...router, reason })),
    ...fleet.nodes.flatMap((node) => {
      const fault = state.nodes.get(node.name)?.reachable === false && chain.of(node);
      return fault ? { name: node.name, zone: node.zone, reason: describeFault(fault, node.name) } : [];
    }),
  ];
  // Nodes and manifests were not compared, so the plan must not pass for complete.
  const [cause] = parts.length === 0 && hasCluster && !state.kubeNodes ? chain.faults() : [];
  return cause ? [{ name: 'Kubernetes', reason: describeFault(cause) }] : parts;
}

/** A node that restarts behind a dead router does not come back, so all that disrupts waits for it. */
export function routerWaits({ fleet, state, hosting }: PlanContext): Draft[] {
  const isMended = ({ name }: RouterRef) => hosting?.operations.some(({ server }) => server.name === name);
  return (fleet.routers ?? [])
    .filter((router) => state.egress?.get(router.name) === false && !isMended(router))
    .map(({ name, zone }) => ({
      ...{ ref: { kind: 'router', name }, zone, action: 'check', waitsForNode: true },
      after: fleet.cloud?.outages.servers.has(name) ? [serverRef(name)] : [],
      work: { do: 'wait-for-router', zone },
    }));
}
