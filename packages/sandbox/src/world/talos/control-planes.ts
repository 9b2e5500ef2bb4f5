import type { Host } from '../../hosts.js';
import { PORTS } from '../network/addresses.js';
import { discovered, egressOf, reaches } from '../network/reach.js';
import { all, when, type Earliest } from '../steps.js';
import type { TalosNode } from './node.js';

/** When a balancer in front of the host, if there is one, would pass connections to a service that is up at `chain`. */
export function throughBalancer(host: TalosNode, earliest: number): number {
  const balancer = host.simulation.edges.map((edge) => edge.balancerSeconds?.(host)).find(Boolean);
  return balancer ? Math.max(earliest, balancer.ready) + balancer.healthCheck : earliest;
}

/**
 * A control plane whose service at `port` the node can use, and since when.
 * `offers` says since when a candidate has served it.
 * A node knows those that discovery lists, and whatever stands behind the cluster endpoint.
 */
export function findControlPlane(
  node: TalosNode,
  port: number,
  offers: (candidate: TalosNode) => Earliest,
  { byDiscovery = true } = {},
): { readonly node: TalosNode; readonly earliest: number } | undefined {
  const { simulation, boot } = node;
  const { controlPlanes } = node.directory;
  const candidates = [];
  for (const candidate of new Set(controlPlanes.has(node) ? [node, ...controlPlanes] : controlPlanes)) {
    const offered = offers(candidate);
    if (offered === undefined) continue;
    const known = candidate === node ? 0 : discovered(node, candidate);
    const earliest =
      byDiscovery && known !== undefined ? all(offered, known, reaches(node, candidate, port)) : undefined;
    if (earliest !== undefined) return { node: candidate, earliest };
    candidates.push({ candidate, offered });
  }
  if (!boot?.config || candidates.length === 0) return undefined;

  const { endpoint } = boot.config;
  const addresses = simulation.resolve(endpoint.host);
  const egress = egressOf(node);
  const endpointPort = port === PORTS.trustd ? port : endpoint.port;
  const targets: Host[] = addresses.flatMap((host) =>
    simulation.edges.flatMap((edge) => (egress ? edge.targets({ host, port: endpointPort }, egress.address) : [])),
  );
  for (const { candidate, offered } of candidates) {
    const direct = when(addresses.includes(candidate.address ?? ''), all(offered, reaches(node, candidate, port)));
    const outside = targets.includes(candidate)
      ? all(throughBalancer(candidate, offered), egress?.earliest)
      : undefined;
    const earliest = direct ?? outside;
    if (earliest !== undefined) return { node: candidate, earliest };
  }
  simulation.retry(node);
  return undefined;
}
