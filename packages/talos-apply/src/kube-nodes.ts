import type { CallOptions } from '@taloskit/core';
import type { KubeNode } from '@taloskit/kube-client';
import type { Fleet, NodeRef } from './fleet.js';
import type { Fault } from './links.js';

export interface NodeListing {
  readonly nodes: readonly KubeNode[];
  /** By name or, where a patch changed the machine's hostname, by address. */
  readonly find: (node: NodeRef) => KubeNode | undefined;
  /** Why a machine is not a Ready Node. A missing CNI is a fault only once one is due, or is seen to run. */
  readonly faultOf: (node: NodeRef) => Fault | undefined;
}

export function nodeFinder(nodes: readonly KubeNode[]): NodeListing['find'] {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const byAddress = new Map(
    nodes
      .toSorted((a, b) => Number(a.ready) - Number(b.ready))
      .flatMap((node) => node.addresses.map((at) => [at, node])),
  );
  return ({ name, address }) => {
    const named = byName.get(name);
    return named?.ready ? named : (byAddress.get(address) ?? named);
  };
}

export function listingOf({ expectReady }: Pick<Fleet, 'expectReady'>, nodes: readonly KubeNode[]): NodeListing {
  const find = nodeFinder(nodes);
  const isCniDue = expectReady === true || nodes.some(({ ready }) => ready);
  const faultOf = (node: NodeRef): Fault | undefined => {
    const found = find(node);
    if (!found) return { link: 'node', reason: 'it has not joined Kubernetes' };
    if (found.ready) return undefined;
    if (!found.lacksNetwork) return { link: 'node', reason: 'its Kubernetes Node is not Ready' };
    return isCniDue ? { link: 'cni', reason: 'its Kubernetes Node is not Ready, as no CNI runs on it' } : undefined;
  };
  return { nodes, find, faultOf };
}

export async function listNodes(fleet: Fleet, options: CallOptions): Promise<NodeListing> {
  return listingOf(fleet, await (await fleet.kube(options)).nodes(options));
}

/** Kubernetes sets and lifts these itself, as a Node's conditions change. */
const CONDITION_TAINT = /^node\.kubernetes\.io\//;

/** Whether a pod with no tolerations is let onto the Node, whenever that is Ready. */
export function takesPods({ unschedulable, taints }: KubeNode): boolean {
  return (
    !unschedulable && taints.every(({ key, effect }) => effect === 'PreferNoSchedule' || CONDITION_TAINT.test(key))
  );
}
