import type { ClusterConfigs } from '@taloskit/core';
import { plainEndpoint, type ObservedClouds, type ServerRole } from '@taloskit/engine';
import type { HealthCheck } from '@taloskit/talos-apply';
import { renderConfigs } from './configs.js';
import { observeExisting, open, type ClusterOptions, type ClusterSource, type Context } from './context.js';
import type { Reach } from './machines.js';

export async function withFleet<T>(
  context: Context,
  use: (reached: Reach, clouds: ObservedClouds, configs: ClusterConfigs) => Promise<T>,
): Promise<T> {
  const [{ clouds, secrets }, { reach }] = await Promise.all([observeExisting(context), import('./machines.js')]);
  const configs = await renderConfigs(context.definition, { ...clouds, secrets });
  const reached = reach(context, clouds, { configs, secrets });
  try {
    return await use(reached, clouds, configs);
  } finally {
    reached.fleet.close();
  }
}

export interface HealthOptions extends ClusterOptions {
  /** Default: 20 minutes. */
  readonly timeoutMs?: number;
  /** Check only Talos and etcd. Default: false. */
  readonly skipKubernetes?: boolean;
}

/** Waits until every check passes, or throws with those that still fail. */
export async function health(source: ClusterSource, options: HealthOptions = {}): Promise<readonly HealthCheck[]> {
  const context = await open(source, options);
  const { talos } = await import('./machines.js');
  const { timeoutMs = 20 * 60_000, skipKubernetes } = options;
  return withFleet(context, ({ fleet }) => talos.waitForHealth(fleet, { ...context.call, timeoutMs, skipKubernetes }));
}

export interface MachineStatus {
  readonly name: string;
  readonly zone: string;
  readonly role: ServerRole;
  readonly address?: string;
  readonly type: string;
  readonly server: 'running' | 'stopped' | 'missing';
  readonly talos?: string;
  readonly kubelet?: string;
  readonly cordoned?: boolean;
  /** Absent if all is well. */
  readonly fault?: string;
}

export interface ClusterStatus {
  readonly cluster: string;
  readonly endpoint?: string;
  readonly bootstrapped: boolean;
  /** Absent if etcd does not answer. */
  readonly etcd?: { readonly members: number; readonly healthy: number };
  readonly machines: readonly MachineStatus[];
}

const MISSING = { server: 'missing', fault: 'it has no server' } as const;

/** What is there now. */
export async function status(source: ClusterSource, options: ClusterOptions = {}): Promise<ClusterStatus> {
  const context = await open(source, options);
  const { name: cluster, pools } = context.definition;
  const { talos } = await import('./machines.js');
  return withFleet(context, async ({ fleet, existing }, { inventory, record }, configs) => {
    const state = await talos.observeFleet(fleet, { ...context.call, only: existing });
    const kubeNodeOf = talos.nodeFinder(state.kubeNodes ?? []);
    const refs = new Map(existing.map((node) => [node.name, node]));
    const present = inventory.servers.map(({ name, zone, role, address, type, running }): MachineStatus => {
      const [node, live] = [refs.get(name), state.nodes.get(name)];
      const kubeNode = node && kubeNodeOf(node);
      return {
        ...{ name, zone, role, address, type, server: running ? 'running' : 'stopped' },
        talos: live?.reachable ? live.version : undefined,
        kubelet: kubeNode?.kubeletVersion,
        cordoned: kubeNode?.unschedulable,
        fault: running ? node && talos.nodeFault(fleet, state, node, kubeNodeOf) : 'its server is stopped',
      };
    });
    const names = new Set(present.map(({ name }) => name));
    const missing = pools
      .flatMap(({ nodes }) => nodes.filter(({ name }) => !names.has(name)))
      .map(({ name, zone, role, address, type }) => ({ name, zone, role, address, type, ...MISSING }));
    return {
      cluster,
      endpoint: plainEndpoint(record) ?? (record && configs.endpoint),
      bootstrapped: record?.bootstrap.state === 'done',
      etcd: state.members && {
        members: state.members.length,
        healthy: state.members.filter(({ fault }) => !fault).length,
      },
      machines: [...present, ...missing].sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true })),
    };
  });
}
