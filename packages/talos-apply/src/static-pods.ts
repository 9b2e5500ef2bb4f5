import { valueAt, type CallOptions } from '@taloskit/core';
import type { Fleet, NodeRef } from './fleet.js';

const STATIC_PODS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const PODS = { apiVersion: 'v1', kind: 'Pod', namespace: 'kube-system', labelSelector: 'tier=control-plane' };
/** Talos counts a pod's flags, its config files, such as the audit policy, and its certificates apart. */
const VERSIONS = ['talos.dev/config-version', 'talos.dev/config-file-version', 'talos.dev/secrets-version'];

/**
 * Why a control plane's pods are not yet the ones that its config asks for. The kubelet looks for new ones only every
 * 20 seconds, and until then the old ones are still ready.
 */
export async function staticPodFault(
  fleet: Fleet,
  node: NodeRef,
  nodeName: string,
  options: CallOptions,
): Promise<string | undefined> {
  const kube = await fleet.kube(options);
  const [wanted, pods] = await Promise.all([
    fleet.talos(node).listResources({ namespace: 'k8s', type: 'StaticPods.kubernetes.talos.dev' }, options),
    kube.list({ ...PODS, fieldSelector: `spec.nodeName=${nodeName}` }, options),
  ]);
  const own = wanted.filter(({ id }) => STATIC_PODS.includes(id));
  if (own.length === 0) return 'it has no static pods yet';
  const late = own.filter(
    ({ id, spec }) => !pods.some((pod) => pod.metadata.labels?.['k8s-app'] === id && runs(pod, spec.reveal())),
  );
  return late.length > 0 ? `${late.map(({ id }) => id).join(', ')} not ready` : undefined;
}

function runs(pod: unknown, wanted: unknown): boolean {
  const annotation = (object: unknown, name: string) => valueAt(object, 'metadata', 'annotations', name);
  const conditions = valueAt(pod, 'status', 'conditions');
  const isReady = (condition: unknown) =>
    valueAt(condition, 'type') === 'Ready' && valueAt(condition, 'status') === 'True';
  return (
    Array.isArray(conditions) &&
    conditions.some(isReady) &&
    VERSIONS.every((name) => annotation(pod, name) === annotation(wanted, name))
  );
}
