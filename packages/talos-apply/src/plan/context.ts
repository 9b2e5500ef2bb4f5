import type { KubeNode } from '@taloskit/kube-client';
import { chainOf, type Chain } from '../chain.js';
import type { Fleet, NodeRef } from '../fleet.js';
import { nodeFinder } from '../kube-nodes.js';
import type { FleetState } from '../observe.js';
import { driftOf, type NodeDrift } from './drift.js';
import type { PlanInput } from './input.js';

export interface PlanContext extends PlanInput {
  readonly fleet: Fleet;
  readonly state: FleetState;
  readonly nodes: ReadonlyMap<string, NodeRef>;
  /** Of the nodes that answer and stay. */
  readonly drifts: readonly NodeDrift[];
  readonly kubeNodeOf: (node: NodeRef) => KubeNode | undefined;
  readonly chain: Chain;
  /** Why a node is not a working part of the cluster now. */
  readonly faultOf: (node: NodeRef) => string | undefined;
}

export function planContext(fleet: Fleet, state: FleetState, input: PlanInput): PlanContext {
  const kubeNodeOf = nodeFinder(state.kubeNodes ?? []);
  const chain = chainOf(fleet, state);
  const operations = input.hosting?.operations ?? [];
  const replaced = new Set(operations.filter(({ action }) => action === 'replace').map(({ server }) => server.name));
  // Once a restore has wiped the control planes, any etcd data on them can only be the restored cluster's.
  const isRestored = !input.restore?.mayWipe && state.etcdData.includes('present');
  return {
    ...input,
    ...{ fleet, state, kubeNodeOf, chain },
    restore: state.members || isRestored ? undefined : input.restore,
    nodes: new Map(fleet.nodes.map((node) => [node.name, node])),
    drifts: input.targets.flatMap((node) => {
      const live = state.nodes.get(node.name);
      return live?.reachable && !replaced.has(node.name) ? driftOf(node, live, input) : [];
    }),
    faultOf: (node) => chain.of(node)?.reason,
  };
}
