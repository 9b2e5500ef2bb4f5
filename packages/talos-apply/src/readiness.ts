import { NotYet, TaloskitError, hasCode, retry, waitFor, type CallOptions } from '@taloskit/core';
import type { KubeClient, KubeNode } from '@taloskit/kube-client';
import type { NodeApi } from '@taloskit/talos-client';
import { faultOf, waitForVoter } from './etcd.js';
import { nodeWait, type Fleet, type NodeRef } from './fleet.js';
import { staticPodFault } from './static-pods.js';

export type MachineStatus = Awaited<ReturnType<NodeApi['machineStatus']>>;

/** Finds a machine's Node by name or, where a patch changed its hostname, by address. */
export function nodeFinder(nodes: readonly KubeNode[]): (node: NodeRef) => KubeNode | undefined {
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

interface NodeListing {
  readonly nodes: readonly KubeNode[];
  readonly find: (node: NodeRef) => KubeNode | undefined;
}

const listings = new WeakMap<Fleet, Promise<NodeListing>>();

/** One listing serves every node that is waiting, so that a thousand waits are not a thousand polls. */
function sharedListing(fleet: Fleet, options: CallOptions): Promise<NodeListing> {
  const running = listings.get(fleet);
  if (running) return running;
  const listing = listNodes(fleet, options);
  const expire = () => setTimeout(() => listings.delete(fleet), 900 * (options.timeScale ?? 1)).unref();
  listing.then(expire, expire);
  listings.set(fleet, listing);
  return listing;
}

export async function listNodes(fleet: Fleet, options: CallOptions): Promise<NodeListing> {
  const nodes = await (await fleet.kube(options)).nodes(options);
  return { nodes, find: nodeFinder(nodes) };
}

/** Lists every Node only if none has the machine's name. */
export async function findKubeNode(fleet: Fleet, node: NodeRef, options: CallOptions): Promise<KubeNode | undefined> {
  const kube = await fleet.kube(options);
  return (await kube.node(node.name, options)) ?? (await listNodes(fleet, options)).find(node);
}

/** Does something to a machine's Node, if it has one. */
export async function withKubeNode(
  fleet: Fleet,
  node: NodeRef,
  options: CallOptions,
  act: (kube: KubeClient, name: string) => Promise<void>,
): Promise<void> {
  const kube = await fleet.kube(options);
  const found = await retry(() => findKubeNode(fleet, node, options), options);
  if (found) await act(kube, found.name);
}

/** Outside the stage `running` Talos checks nothing and reports `ready`, so the stage is tested first. */
export function machineFault({ stage, unmet }: MachineStatus): string | undefined {
  const reasons = unmet.filter(({ name }) => name !== 'nodeReady').map(({ name, reason }) => `${name}: ${reason}`);
  if (stage !== 'running') return [`it is ${stage}`, ...reasons].join('; ');
  return reasons.length > 0 ? reasons.join('; ') : undefined;
}

export function kubeNodeFault(fleet: Fleet, node: KubeNode | undefined): string | undefined {
  if (!node) return 'it has not joined Kubernetes';
  return fleet.expectReady && !node.ready ? 'its Kubernetes Node is not Ready' : undefined;
}

/** Waits until a node is a working part of the cluster: booted, in etcd if a control plane, and a Ready Node. */
export async function waitForNode(fleet: Fleet, node: NodeRef, options: CallOptions = {}): Promise<void> {
  const api = fleet.talos(node);
  const probe = async () => {
    const kubeNode = (await sharedListing(fleet, options)).find(node);
    const kubeFault = kubeNodeFault(fleet, kubeNode);
    if (kubeFault) return new NotYet(kubeFault);
    const [status, bootId] = await Promise.all([api.machineStatus(options), api.bootId(options)]);
    // A Node stays Ready for a while after its machine has gone down.
    const isStale = kubeNode?.bootId !== undefined && kubeNode.bootId !== bootId;
    const fault = machineFault(status) ?? (isStale ? 'its kubelet has not reported since it booted' : undefined);
    const reason =
      fault ??
      (node.role === 'control-plane'
        ? await staticPodFault(fleet, node, kubeNode?.name ?? node.name, options)
        : undefined);
    return reason === undefined ? undefined : new NotYet(reason);
  };
  if (node.role === 'control-plane') await waitForVoter(fleet, node, options);
  const hint = `Check its console and its zone's router. To make it anew, run \`taloskit replace ${node.name}\`.`;
  try {
    await waitFor(node.name, probe, nodeWait(fleet, options, hint, 1000));
  } catch (error) {
    if (!(error instanceof TaloskitError) || !hasCode(error, 'timeout')) throw error;
    const talosSays = await api.machineStatus(options).then(machineFault, faultOf(options));
    throw new TaloskitError(`${error.message}${talosSays ? ` (Talos: ${talosSays})` : ''}`, { code: 'timeout', hint });
  }
}
