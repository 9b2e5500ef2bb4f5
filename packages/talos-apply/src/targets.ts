import { Secret, apiEndpoints, type ClusterConfigs } from '@taloskit/core';
import { describeConfig, isRestrictedLabel } from '@taloskit/talos-config';
import type { Manifests } from './kubernetes/index.js';
import type { TargetNode } from './plan/input.js';

/** The nodes of `talosConfig`'s output, and the endpoints that reach them. */
export function targetsOf({ pools, platforms, nodes: configs }: ClusterConfigs) {
  const nodes = pools.flatMap((pool) => {
    const [zoneEndpoint] = apiEndpoints([pool], platforms);
    return pool.nodes.flatMap(({ name, role, address, zone, labels, taints }): TargetNode[] => {
      const config = configs[name];
      const restricted = Object.fromEntries(Object.entries(labels).filter(([key]) => isRestrictedLabel(key)));
      const adminSettings = role === 'worker' ? { labels: restricted, taints } : undefined;
      const via = (role === 'control-plane' ? platforms[zone]?.publicAddresses?.[name] : undefined) ?? zoneEndpoint;
      return config ? [{ name, role, address, zone, via, config, adminSettings }] : [];
    });
  });
  return { nodes, endpoints: apiEndpoints(pools, platforms) };
}

/** Nodes never turn Ready without a CNI, which comes from Talos or from the manifests. */
export function expectsReady(nodes: readonly { role: string; config: Secret }[], manifests?: Manifests): boolean {
  const controlPlane = nodes.find(({ role }) => role === 'control-plane');
  return (manifests?.size ?? 0) > 0 || !controlPlane || describeConfig(controlPlane.config.reveal()).cni !== 'none';
}
