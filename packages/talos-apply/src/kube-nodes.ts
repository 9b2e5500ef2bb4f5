import { abridge, type CallOptions } from '@taloskit/core';
import type { KubeNode } from '@taloskit/kube-client';
import { uniq } from 'es-toolkit/array/uniq';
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

/** The Nodes of no machine in the fleet. A Ready one is no fault: a cloud's own group or autoscaler may have started it. */
export function leftovers({ nodes }: Pick<Fleet, 'nodes'>, kubeNodes: readonly KubeNode[]): KubeNode[] {
  const known = new Set(nodes.map(nodeFinder(kubeNodes)));
  return kubeNodes.filter((node) => !known.has(node) && !node.ready);
}

const barriersOf = ({ taints }: KubeNode) =>
  taints.filter(({ effect }) => effect !== 'PreferNoSchedule').map(({ key }) => key);

/** Whether a pod with no tolerations is let onto the Node, once the taints that match `lifted` are gone. */
export function takesPods(node: KubeNode, lifted?: RegExp): boolean {
  return !node.unschedulable && barriersOf(node).every((key) => lifted?.test(key));
}

export function schedulingFault(nodes: readonly KubeNode[]): Fault | undefined {
  if (nodes.some((node) => takesPods(node))) return undefined;
  const keys = abridge(uniq(nodes.flatMap(barriersOf))).join(', ');
  const reason = `every Node is tainted${keys && ` (${keys})`} or cordoned, so no ordinary pod can run`;
  return { link: 'scheduling', reason };
}
