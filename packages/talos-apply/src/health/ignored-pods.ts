// A kubelet that hears nothing keeps its Node Ready. Whatever the cause, the pods that it is given show it.
import type { CallOptions } from '@taloskit/core';
import type { KubeNode, KubeObject } from '@taloskit/kube-client';
import { uniqBy } from 'es-toolkit/array/uniqBy';
import type { Fleet } from '../fleet.js';
import { nodeFinder } from '../kube-nodes.js';

/** A kubelet notes a pod's start within seconds, before it pulls any image. The rest allows for clocks that differ. */
const PATIENCE_MINUTES = 5;

interface PendingPod extends KubeObject {
  readonly spec?: { readonly nodeName?: string };
  readonly status?: {
    readonly startTime?: string;
    readonly conditions?: readonly { readonly type: string; readonly lastTransitionTime?: string }[];
  };
}

function isIgnored({ status }: PendingPod): boolean {
  const scheduledAt = status?.conditions?.find(({ type }) => type === 'PodScheduled')?.lastTransitionTime ?? '';
  return status?.startTime === undefined && Date.now() - Date.parse(scheduledAt) > PATIENCE_MINUTES * 60_000;
}

/** Names one such pod for each of the fleet's Ready Nodes. */
export async function ignoredPods(fleet: Fleet, kubeNodes: readonly KubeNode[], options: CallOptions) {
  const ready = new Set(fleet.nodes.map(nodeFinder(kubeNodes)).flatMap((node) => (node?.ready ? node.name : [])));
  const query = { apiVersion: 'v1', kind: 'Pod', fieldSelector: 'status.phase=Pending' };
  const pending = await (await fleet.kube(options)).list<PendingPod>(query, options);
  const nodeOf = ({ spec }: PendingPod) => spec?.nodeName ?? '';
  const ignored = pending.filter((pod) => ready.has(nodeOf(pod)) && isIgnored(pod));
  return uniqBy(ignored, nodeOf).map((pod) => {
    const { namespace = '', name } = pod.metadata;
    return `${nodeOf(pod)}: its kubelet has ignored the pod ${namespace}/${name} for over ${PATIENCE_MINUTES} minutes`;
  });
}
