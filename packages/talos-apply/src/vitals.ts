// What is read of a cluster to judge it. What does not answer is reported, never thrown.
import { groupBy, withDeadline, type CallOptions } from '@taloskit/core';
import type { KubeNode } from '@taloskit/kube-client';
import type { MachineStatus, NodeApi } from '@taloskit/talos-client';
import pLimit from 'p-limit';
import { faultOf, observeEtcd, probeEtcdData, retryRead, type EtcdData, type EtcdMember } from './etcd.js';
import type { Fleet, NodeRef } from './fleet.js';
import { listNodes } from './kube-nodes.js';
import type { Link } from './links.js';
import { passesTraffic } from './routers.js';

export interface Answering {
  readonly reachable: true;
  /** Why Talos does not call it ready. */
  readonly fault?: string;
  /** Where that fault lies. */
  readonly link?: Link;
}

export interface Silent {
  readonly reachable: false;
  readonly fault: string;
}

export interface Vitals<Node extends Answering = Answering> {
  /** By name, for the nodes that were asked. */
  readonly nodes: ReadonlyMap<string, Node | Silent>;
  /** By router: whether the nodes behind it reach the internet. Absent for one that none of them could try. */
  readonly egress?: ReadonlyMap<string, boolean | undefined>;
  /** Absent if etcd does not answer; `etcdData` then tells what each control plane holds. */
  readonly members?: readonly EtcdMember[];
  readonly etcdData: readonly EtcdData['data'][];
  /** Absent if the Kubernetes API does not answer. */
  readonly kubeNodes?: readonly KubeNode[];
}

export interface VitalsOptions extends CallOptions {
  /** Default: every node. */
  readonly only?: readonly NodeRef[];
  /** Default: false. */
  readonly skipKubernetes?: boolean;
}

export const NODES_AT_ONCE = 64;
const NODE_DEADLINE_MS = 30_000;

/** Outside the stage `running` Talos checks nothing and reports `ready`, so the stage is tested first. */
export function machineFault({ stage, unmet }: MachineStatus): string | undefined {
  const reasons = unmet.filter(({ name }) => name !== 'nodeReady').map(({ name, reason }) => `${name}: ${reason}`);
  if (stage !== 'running') return [`it is ${stage}`, ...reasons].join('; ');
  return reasons.length > 0 ? reasons.join('; ') : undefined;
}

/** One call, if the node is well. */
export async function readVitals(api: NodeApi, call: CallOptions): Promise<Answering | Silent> {
  const status = await api.machineStatus(call);
  const fault = machineFault(status);
  if (!fault) return { reachable: true };
  // A node that is going down answers, but nothing can be planned from it.
  if (!['running', 'booting'].includes(status.stage)) return { reachable: false, fault };

  const isUnmet = (condition: string) => status.unmet.some(({ name }) => name === condition);
  if (isUnmet('time') || isUnmet('network')) return { reachable: true, fault, link: 'talos-api' };
  const services = isUnmet('services') ? await api.services(call) : [];
  const isDown = (service: string) =>
    services.some(({ id, state, healthy }) => id === service && !(state === 'Running' && healthy));
  if (isDown('etcd')) return { reachable: true, fault, link: 'etcd' };
  if (isDown('kubelet')) return { reachable: true, fault: 'its kubelet does not run', link: 'kubelet' };
  return { reachable: true, fault, link: isUnmet('staticPods') ? 'kubernetes-api' : 'talos-api' };
}

/** What health is judged from. It reads no config. */
export function takeVitals(fleet: Fleet, options: VitalsOptions): Promise<Vitals> {
  return observeVitals(fleet, (api, call) => retryRead(() => readVitals(api, call), call), options);
}

/** Reads each node with `readNode`, and then the routers, etcd and Kubernetes. */
export async function observeVitals<Node extends Answering>(
  fleet: Fleet,
  readNode: (api: NodeApi, call: CallOptions) => Promise<Node | Silent>,
  options: VitalsOptions,
): Promise<Vitals<Node>> {
  const { only = fleet.nodes, skipKubernetes } = options;
  const limit = pLimit(NODES_AT_ONCE);
  const deadline = { ...options, ms: NODE_DEADLINE_MS, lateError: () => new Error('it is silent') };
  const observeNode = (node: NodeRef) =>
    withDeadline((signal) => readNode(fleet.talos(node), { ...options, signal }), deadline).catch(
      (error: unknown): Silent => ({
        reachable: false,
        fault: `its Talos API does not answer: ${faultOf(options)(error)}`,
      }),
    );
  const read = (nodes: readonly NodeRef[]) =>
    limit.map(nodes, async (node) => [node.name, await observeNode(node)] as const);
  const unanswered = (error: unknown) => void faultOf(options)(error);

  const controlPlanes = only.filter(({ role }) => role === 'control-plane');
  const workers = only.filter(({ role }) => role === 'worker');
  const nodes = new Map(await read(controlPlanes));
  const answers = ({ name }: NodeRef) => nodes.get(name)?.reachable === true;
  if (!controlPlanes.some(answers)) {
    for (const { name } of workers) nodes.set(name, { reachable: false, fault: 'no control plane answers' });
    return { nodes, etcdData: controlPlanes.map(() => 'unknown') };
  }

  const etcdData = await Promise.all(
    controlPlanes.map(async (node) =>
      answers(node) ? (await probeEtcdData(fleet.talos(node), options)).data : 'unknown',
    ),
  );
  const readWorkersAndRouters = async () => {
    for (const [name, state] of await read(workers)) nodes.set(name, state);
    const byZone = groupBy(only.filter(answers), ({ zone = '' }) => zone);
    const probes = (fleet.routers ?? []).map(
      async ({ name, zone }) => [name, await passesTraffic(fleet, byZone.get(zone) ?? [], options)] as const,
    );
    return new Map(await Promise.all(probes));
  };
  const started = etcdData.includes('present');
  const [egress, members, listing] = await Promise.all([
    readWorkersAndRouters(),
    started ? retryRead(() => observeEtcd(fleet, options), options).catch(unanswered) : undefined,
    started && !skipKubernetes ? retryRead(() => listNodes(fleet, options), options).catch(unanswered) : undefined,
  ]);
  return { nodes, egress, members, etcdData, kubeNodes: listing?.nodes };
}
