export { KubeCluster } from './cluster.js';
export type { ApiObject } from './model.js';
export type { NodeReport, StaticPod } from './nodes.js';
