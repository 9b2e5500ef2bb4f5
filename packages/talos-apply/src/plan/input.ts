import { Secret, inStages } from '@taloskit/core';
import type { BootstrapRecord, CallOptions, Server, ServerControl, ServerOperation, Step, Taint } from '@taloskit/core';
import type { KubeNode } from '@taloskit/kube-client';
import { chunk } from 'es-toolkit/array/chunk';
import type { Fleet, NodeRef } from '../fleet.js';
import type { Manifests } from '../kubernetes/index.js';
import type { FleetState } from '../observe.js';
import type { PendingRestore } from '../snapshots.js';

export interface TargetNode extends NodeRef {
  readonly config: Secret;
  /** For a worker: what its own kubelet may not set or change, and so is set through the admin API. */
  readonly adminSettings?: { readonly labels: Readonly<Record<string, string>>; readonly taints: readonly Taint[] };
}

/** What the clouds know. Without it no server, etcd member or Node is ever removed. */
export interface Hosting {
  /** Every server of the cluster. */
  readonly servers: readonly Server[];
  readonly operations: readonly ServerOperation[];
  readonly control: ServerControl;
  /** Whether only a server of ours can have this address. */
  readonly ownsAddress: (address: string) => boolean;
}

export interface PlanSettings {
  /** Applied once the API answers. Default: none are applied, and none pruned. */
  readonly manifests?: Manifests;
  /** Let pruning delete namespaces, volumes, claims and CRDs. Default: false. */
  readonly allowDataLoss?: boolean;
  /** How many workers are changed at once. Default: a tenth of them, rounded up. */
  readonly workerBatch?: number;
  /**
   * Whether Talos and Kubernetes follow the config's installer and image tags. Default: true, except for machines made
   * elsewhere, whose config files often keep the tags that they were first generated with.
   */
  readonly upgrade?: boolean;
  /** Let an installer that names no extensions take a node's extensions away. Default: false. */
  readonly removeExtensions?: boolean;
}

export interface PlanInput extends PlanSettings {
  readonly targets: readonly TargetNode[];
  readonly record: BootstrapRecord;
  readonly machineIds?: (options: CallOptions) => Promise<ReadonlyMap<string, string>>;
  readonly hosting?: Hosting;
  /** A snapshot to restore if etcd does not answer. */
  readonly restore?: PendingRestore;
}

export interface PlanContext extends PlanInput {
  readonly fleet: Fleet;
  readonly state: FleetState;
  readonly kubeNodeOf: (node: NodeRef) => KubeNode | undefined;
  /** Why a node is not a working part of the cluster now. */
  readonly faultOf: (node: NodeRef) => string | undefined;
}

export interface NodeStep extends Step {
  readonly node: NodeRef;
}

/** Control planes one at a time, then workers in batches. Within each, broken nodes go first. */
export function rollout({ targets, workerBatch, faultOf }: PlanContext, steps: readonly NodeStep[]): Step[][] {
  const ordered = steps.toSorted((a, b) => Number(!faultOf(a.node)) - Number(!faultOf(b.node)));
  const ofRole = (role: string) => ordered.filter(({ node }) => node.role === role);
  const size = workerBatch ?? Math.ceil(targets.filter(({ role }) => role === 'worker').length / 10);
  return [...chunk(ofRole('control-plane'), 1), ...chunk(ofRole('worker'), Math.max(size, 1))];
}

export function oneByOne(steps: readonly Step[]): Step[] {
  return inStages(chunk(steps, 1));
}
