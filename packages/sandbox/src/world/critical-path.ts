import { STATIC_PODS } from './config/machine-config.js';
import type { Realm } from './realm.js';
import { all, type Chain } from './steps.js';
import { throughBalancer } from './talos/control-planes.js';
import { TalosNode } from './talos/node.js';

function settledAt({ boot }: TalosNode): Chain {
  const steps = ['running', 'registered', ...(boot?.config?.controlPlane ? STATIC_PODS : [])];
  return all(...steps.map((step) => boot?.steps.chain(step)));
}

export function criticalPathSeconds({ hosts, controlPlanes }: Realm): Chain {
  const nodes = [...hosts].filter((host) => host instanceof TalosNode);
  const apis = [...controlPlanes].map((node) =>
    throughBalancer(node, node.boot?.steps.chain('kube-apiserver') ?? Infinity),
  );
  return apis.length === 0 ? undefined : all(Math.min(...apis), ...nodes.map(settledAt));
}
