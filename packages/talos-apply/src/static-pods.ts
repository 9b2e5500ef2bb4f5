import { valueAt, type CallOptions } from '@taloskit/core';
import type { Fleet, NodeRef } from './fleet.js';

const STATIC_PODS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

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
    kube.pods({ namespace: 'kube-system', nodeName, labelSelector: 'tier=control-plane' }, options),
  ]);
  const own = wanted.filter(({ id }) => STATIC_PODS.includes(id));
  if (own.length === 0) return 'it has no static pods yet';
  const late = own.filter(({ id, spec }) => {
    const version = valueAt(spec.reveal(), 'metadata', 'annotations', 'talos.dev/config-version');
    return !pods.some(
      ({ labels, ready, talosConfigVersion }) => labels['k8s-app'] === id && ready && talosConfigVersion === version,
    );
  });
  return late.length > 0 ? `${late.map(({ id }) => id).join(', ')} not ready` : undefined;
}
