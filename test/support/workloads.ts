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
