export const deployment = (name, replicas) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, namespace: 'default' },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name, image: 'example.com/app:1' }] } },
  },
});

export const budget = (name, minAvailable) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name, namespace: 'default' },
  spec: { minAvailable, selector: { matchLabels: { app: name } } },
});

export const configMap = (name, data = {}, namespace = 'default') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
  data,
});

export const sysctl = (value) => ({ machine: { sysctls: { 'vm.swappiness': String(value) } } });

/** Talos reads its environment only at boot. */
export const needsReboot = (value) => ({ machine: { env: { GREETING: String(value) } } });

/** A PersistentVolume that only nodes with this label can use. `claim` is a name in the namespace `default`. */
export const volume = (name, source, [key, ...values] = [], claim = `${name}-claim`) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name },
  spec: {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    claimRef: { namespace: 'default', name: claim },
    ...source,
    ...(key && {
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values }] }] } },
    }),
  },
});

/**
 * Puts a local PersistentVolume on a node of a sandbox's world, as a provisioner would.
 * `survives()` says whether the disk that it was made on still exists, unwiped.
 */
export function addLocalVolume(world, node, name = `data-${node}`) {
  world.kube.createMissing([volume(name, { local: { path: '/var/mnt/data' } }, ['kubernetes.io/hostname', node])]);
  const { dataPartition } = world.node(node);
  return { name, node, survives: () => world.nodes().some((each) => each.dataPartition === dataPartition) };
}

/** A pod that no controller owns. */
export const barePod = (name, nodeName, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, namespace: 'default' },
  spec: { nodeName, containers: [{ name, image: 'example.com/app:1' }], ...spec },
});
