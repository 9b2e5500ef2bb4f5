import { STATIC_PODS } from './config/machine-config.js';
import { all, type Chain } from './steps.js';
import { throughBalancer } from './talos/control-planes.js';
import { TalosNode, type NodeEnvironment } from './talos/node.js';

function settledAt({ boot }: TalosNode): Chain {
  const steps = ['running', 'registered', ...(boot?.config?.controlPlane ? STATIC_PODS : [])];
  return all(...steps.map((step) => boot?.steps.chain(step)));
}

export function criticalPathSeconds({ realm, directory }: NodeEnvironment): Chain {
  const nodes = [...realm.hosts].filter((host) => host instanceof TalosNode);
  const apis = [...directory.controlPlanes].map((node) =>
    throughBalancer(node, node.boot?.steps.chain('kube-apiserver') ?? Infinity),
  );
  return apis.length === 0 ? undefined : all(Math.min(...apis), ...nodes.map(settledAt));
}
