import { textAt } from '../data.js';
import type { MachineConfig } from './machine-config.js';
import { minorOf } from './versions.js';

export function kubeSpanMtu(config: MachineConfig): number | undefined {
  const mtu = textAt(config.document('KubeSpanConfig'), 'mtu') ?? config.field('machine.network.kubespan.mtu');
  return config.kubeSpan && (Number(mtu) || 1420);
}

/** Talos gives Flannel an MTU only from 1.14: the config's, or else KubeSpan's. */
export function flannelConfigMap(config: MachineConfig, talosVersion: string): object {
  const chosen = Number(textAt(config.document('KubeFlannelCNIConfig'), 'backendMTU')) || kubeSpanMtu(config);
  const netConf = {
    Network: config.texts('cluster.network.podSubnets').find((subnet) => subnet.includes('.')),
    Backend: { Type: 'vxlan', Port: 4789, MTU: minorOf(talosVersion) >= 14 ? chosen : undefined },
  };
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'kube-flannel-cfg', namespace: 'kube-system', labels: { 'k8s-app': 'flannel' } },
    data: { 'cni-conf.json': '{ "name": "cbr0" }', 'net-conf.json': JSON.stringify(netConf, undefined, 2) },
  };
}
