import { keepsOwnTopology, type Machine, type NetworkZone, type Platforms } from '@taloskit/core';
import { omit } from 'es-toolkit/object/omit';

/**
 * Gives nodes their cloud's names in the well-known labels, and ours under `taloskit/`.
 * The kubelet refuses a CSI driver that reports another zone than the Node's label has.
 */
export function topologyLabeller(platforms: Platforms): (node: Machine, zone: NetworkZone) => Machine {
  if (keepsOwnTopology(platforms)) return (node) => node;
  return (node, zone) => {
    const topology = platforms[zone.name]?.topology;
    if (!topology) return node;
    const labels: Record<string, string> = {
      'topology.kubernetes.io/region': topology.region,
      'topology.kubernetes.io/zone': topology.zone,
      'taloskit/region': zone.region.name,
      'taloskit/zone': zone.name,
    };
    return { ...node, labels: { ...node.labels, ...omit(labels, node.givenLabels ?? []) } };
  };
}
