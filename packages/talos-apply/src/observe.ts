import { Secret, withDeadline, type CallOptions } from '@taloskit/core';
import { EMPTY_SCHEMATIC_ID } from '@taloskit/image-factory';
import type { KubeNode } from '@taloskit/kube-client';
import type { NodeApi } from '@taloskit/talos-client';
import pLimit from 'p-limit';
import { faultOf, observeEtcd, probeEtcdData, retryRead, type EtcdData, type EtcdMember } from './etcd.js';
import type { Fleet, NodeRef } from './fleet.js';
import { listNodes, machineFault } from './readiness.js';
import type { RunningImage } from './upgrade-talos.js';

export interface LiveNode extends RunningImage {
  readonly reachable: true;
  /** Why Talos does not call it ready. */
  readonly fault?: string;
  readonly active: Secret;
  /** What it will boot with. Absent before Talos 1.10, which does not tell. */
  readonly stored?: Secret;
}

export type NodeState = LiveNode | { readonly reachable: false; readonly fault: string };

export interface FleetState {
  /** By name, for the nodes that were asked. */
  readonly nodes: ReadonlyMap<string, NodeState>;
  /** Absent if etcd does not answer; `etcdData` then tells what each control plane holds. */
  readonly members?: readonly EtcdMember[];
  readonly etcdData: readonly EtcdData['data'][];
  /** Absent if the Kubernetes API does not answer. */
  readonly kubeNodes?: readonly KubeNode[];
}

const NODES_AT_ONCE = 64;
const NODE_DEADLINE_MS = 30_000;

/** Reads every node, etcd and Kubernetes. What does not answer is reported, never thrown. */
export async function observeFleet(
  fleet: Fleet,
  options: CallOptions & { readonly only?: readonly NodeRef[] } = {},
): Promise<FleetState> {
  const { only = fleet.nodes } = options;
  const limit = pLimit(NODES_AT_ONCE);
  const read = (nodes: readonly NodeRef[]) =>
    limit.map(nodes, async (node) => [node.name, await observeNode(fleet, node, options)] as const);
  const unanswered = (error: unknown) => void faultOf(options)(error);

  const controlPlanes = only.filter(({ role }) => role === 'control-plane');
  const workers = only.filter(({ role }) => role === 'worker');
  const nodes = new Map(await read(controlPlanes));
  const reachable = controlPlanes.filter(({ name }) => nodes.get(name)?.reachable);
  if (reachable.length === 0) {
    for (const { name } of workers) nodes.set(name, { reachable: false, fault: 'no control plane answers' });
    return { nodes, etcdData: controlPlanes.map(() => 'unknown') };
  }

  const etcdData = await Promise.all(
    controlPlanes.map(async (node) =>
      reachable.includes(node) ? (await probeEtcdData(fleet.talos(node), options)).data : 'unknown',
    ),
  );
  const started = etcdData.includes('present');
  const [workerStates, members, kubeNodes] = await Promise.all([
    read(workers),
    started ? retryRead(() => observeEtcd(fleet, options), options).catch(unanswered) : undefined,
    started ? retryRead(async () => (await listNodes(fleet, options)).nodes, options).catch(unanswered) : undefined,
  ]);
  return { nodes: new Map([...nodes, ...workerStates]), members, etcdData, kubeNodes };
}

function observeNode(fleet: Fleet, node: NodeRef, options: CallOptions): Promise<NodeState> {
  const deadline = { ...options, ms: NODE_DEADLINE_MS, lateError: () => new Error('it does not answer') };
  return withDeadline((signal) => readNode(fleet.talos(node), { ...options, signal }), deadline).catch(
    (error: unknown) => ({
      reachable: false,
      fault: faultOf(options)(error),
    }),
  );
}

async function readNode(api: NodeApi, call: CallOptions): Promise<NodeState> {
  const { tag } = await retryRead(() => api.version(call), call);
  const [status, active, stored, schematicId = EMPTY_SCHEMATIC_ID] = await Promise.all([
    retryRead(() => api.machineStatus(call), call),
    retryRead(() => api.machineConfig('active', call), call),
    retryRead(() => api.machineConfig('stored', call), call),
    retryRead(() => api.schematicId(call), call),
  ]);
  if (!active) return { reachable: false, fault: 'it has no config yet' };
  // A node that is going down answers, but nothing can be planned from it.
  const fault = machineFault(status);
  if (fault && !['running', 'booting'].includes(status.stage)) return { reachable: false, fault };
  return { reachable: true, version: tag, schematicId, fault, active, stored };
}
