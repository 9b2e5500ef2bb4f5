import { STATIC_PODS } from './config/machine-config.js';
import { all, type Earliest } from './steps.js';
import { throughBalancer } from './talos/control-planes.js';
import { TalosNode, type NodeEnvironment } from './talos/node.js';

function readyAt({ boot }: TalosNode): Earliest {
  const steps = ['running', 'registered', ...(boot?.config?.controlPlane ? STATIC_PODS : [])];
  return all(...steps.map((step) => boot?.steps.earliest(step)));
}

export function criticalPathSeconds({ simulation, directory }: NodeEnvironment): Earliest {
  const nodes = [...simulation.hosts].filter((host) => host instanceof TalosNode);
  const apis = [...directory.controlPlanes].map((node) =>
    throughBalancer(node, node.boot?.steps.earliest('kube-apiserver') ?? Infinity),
  );
  return apis.length === 0 ? undefined : all(Math.min(...apis), ...nodes.map(readyAt));
}
