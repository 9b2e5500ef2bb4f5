const KUBERNETES_DOMAIN = /^([^/]*\.)?(kubernetes|k8s)\.io\//;
const KUBELET_DOMAIN = /^([^/]*\.)?(kubelet|node)\.kubernetes\.io\//;
const KUBELET_LABELS = new Set([
  'kubernetes.io/hostname',
  'kubernetes.io/os',
  'kubernetes.io/arch',
  'beta.kubernetes.io/os',
  'beta.kubernetes.io/arch',
  'beta.kubernetes.io/instance-type',
  'failure-domain.beta.kubernetes.io/region',
  'failure-domain.beta.kubernetes.io/zone',
  'topology.kubernetes.io/region',
  'topology.kubernetes.io/zone',
]);

/** Whether Kubernetes forbids a worker to set this label on its own Node. */
export function isRestrictedLabel(key: string): boolean {
  return KUBERNETES_DOMAIN.test(key) && !KUBELET_DOMAIN.test(key) && !KUBELET_LABELS.has(key);
}
