import { MEBIBYTE, NotYet, abridge, isRecord, messageOf, valueAt, waitFor, type CallOptions } from '@taloskit/core';
import type { KubeNode } from '@taloskit/kube-client';
import pLimit from 'p-limit';
import { faultOf, isMemberAt, listMembers, observeEtcd, retryRead } from './etcd.js';
import type { Fleet, NodeRef } from './fleet.js';
import { kubeNodeFault, listNodes, machineFault } from './readiness.js';
import { staticPodFault } from './static-pods.js';

export interface HealthCheck {
  readonly name: string;
  /** Empty if the check passes. */
  readonly faults: readonly string[];
}

export interface HealthOptions extends CallOptions {
  /** Default: false. */
  readonly skipKubernetes?: boolean;
  /** Check only that the cluster works: pass over cordons, leftover Nodes, small machines and diagnostics. Default: false. */
  readonly essentialsOnly?: boolean;
}

type Fault = string | false | undefined;
type Check = readonly [name: string, run: () => Promise<readonly Fault[]>];

const LEAST_MEMORY_MIB = { 'control-plane': 1698, worker: 874 };
/** A 6 GiB disk, less Talos's own partitions. */
const LEAST_EPHEMERAL_MIB = 3932;

/** Runs every check once. */
export function checkHealth(fleet: Fleet, options: HealthOptions = {}): Promise<HealthCheck[]> {
  const checks = [
    ...machineChecks(fleet, options),
    ...(options.skipKubernetes ? [] : kubernetesChecks(fleet, options)),
  ];
  return Promise.all(
    checks.map(async ([name, run]) => {
      const faults: readonly Fault[] = await retryRead(run, options).catch((error: unknown) => [
        faultOf(options)(error),
      ]);
      return { name, faults: faults.filter((fault) => typeof fault === 'string') };
    }),
  );
}

/** Waits until every check passes at once. `timeoutMs` defaults to the fleet's limit for a node. */
export function waitForHealth(fleet: Fleet, options: HealthOptions & { readonly timeoutMs?: number } = {}) {
  const probe = async () => {
    const checks = await checkHealth(fleet, options);
    const failing = checks.filter(({ faults }) => faults.length > 0);
    if (failing.length === 0) return checks;
    return new NotYet(failing.map(({ name, faults }) => `${name} (${abridge(faults, 3).join('; ')})`).join(', '));
  };
  const { timeoutMs = fleet.nodeTimeoutMs } = options;
  const hint = 'Run `taloskit status` to see each node, and `taloskit plan` for what would mend it.';
  return waitFor('a healthy cluster', probe, { ...options, timeoutMs, intervalMs: 1000, hint });
}

function machineChecks(fleet: Fleet, options: HealthOptions): Check[] {
  const limit = pLimit(64);
  const onEach = (nodes: readonly NodeRef[], check: (node: NodeRef) => Promise<Fault>) => () =>
    limit.map(nodes, async (node) => {
      const fault = await retryRead(() => check(node), options).catch(messageOf);
      return fault && `${node.name}: ${fault}`;
    });
  const service = (id: string) =>
    onEach(fleet.controlPlanes, async (node) => {
      const found = (await fleet.talos(node).services(options)).find((each) => each.id === id);
      return (
        !(found?.state === 'Running' && found.healthy) &&
        `${found?.state ?? 'not started'} ${found?.message ?? ''}`.trim()
      );
    });
  const members = async () => {
    const all = await observeEtcd(fleet, options);
    const ids = (list: typeof all) =>
      list
        .map(({ id }) => id)
        .sort()
        .join();
    const differing = onEach(
      fleet.controlPlanes,
      async (node) => ids(await listMembers(fleet, options, [node])) !== ids(all) && 'lists other members',
    );
    return [
      ...all.map(({ name, fault }) => fault && `${name}: ${fault}`),
      ...all.map(
        (member) =>
          !fleet.controlPlanes.some((node) => isMemberAt(member, node)) && `${member.name} is no control plane`,
      ),
      ...(await differing()),
    ];
  };
  const alarms = onEach(
    fleet.controlPlanes,
    async (node) => (await fleet.talos(node).etcdAlarms(options)).map(({ alarm }) => alarm).join() || undefined,
  );

  const essential: Check[] = [
    ['etcd is healthy', service('etcd')],
    ['etcd members agree and are the control planes', members],
    ['etcd has no alarms', alarms],
    ['kubelets are healthy', service('kubelet')],
    [
      'nodes have booted',
      onEach(fleet.nodes, async (node) => machineFault(await fleet.talos(node).machineStatus(options))),
    ],
  ];
  if (options.essentialsOnly) return essential;

  const size = async (node: NodeRef) => {
    const api = fleet.talos(node);
    const [meminfo, volume] = await Promise.all([
      api.readFile('/proc/meminfo', options),
      api.getResource({ namespace: 'runtime', type: 'VolumeStatuses.block.talos.dev', id: 'EPHEMERAL' }, options),
    ]);
    const memoryMib = Number(/^MemTotal:\s+(\d+) kB/m.exec(meminfo.toString())?.[1]) / 1024;
    if (memoryMib < LEAST_MEMORY_MIB[node.role]) return `has less than ${LEAST_MEMORY_MIB[node.role]} MiB of memory`;
    const spec = volume?.spec.reveal();
    return isRecord(spec) && Number(spec.size) < LEAST_EPHEMERAL_MIB * MEBIBYTE && 'has too small a disk';
  };
  const diagnostics = async (node: NodeRef) => {
    const found = await fleet
      .talos(node)
      .listResources({ namespace: 'runtime', type: 'Diagnostics.runtime.talos.dev' }, options);
    return found.map(({ id }) => id).join() || undefined;
  };
  return [
    ...essential,
    ['nodes are large enough', onEach(fleet.nodes, size)],
    ['nodes report no diagnostics', onEach(fleet.nodes, diagnostics)],
  ];
}

function kubernetesChecks(fleet: Fleet, options: HealthOptions): Check[] {
  const nodes = async () => {
    const { nodes: all, find } = await listNodes(fleet, options);
    const known = new Set(fleet.nodes.map(find));
    // A Ready stranger is no fault: a cloud's own group or autoscaler may have started it.
    const strict = (node: KubeNode) => [
      !known.has(node) && !node.ready && `${node.name} is left over`,
      node.unschedulable && `${node.name} is cordoned`,
    ];
    return [
      ...fleet.nodes.map((node) => {
        const fault = kubeNodeFault(fleet, find(node));
        return fault && `${node.name}: ${fault}`;
      }),
      ...(options.essentialsOnly ? [] : all.flatMap(strict)),
    ];
  };
  const staticPods = async () => {
    const { find } = await listNodes(fleet, options);
    const faults = fleet.controlPlanes.map(async (node) => {
      const fault = await retryRead(() => staticPodFault(fleet, node, find(node)?.name ?? node.name, options), options);
      return fault && `${node.name}: ${fault}`;
    });
    return Promise.all(faults);
  };
  const addOn = (kind: string, name: string, app: string) => async () => {
    const kube = await fleet.kube(options);
    const [owner, all] = await Promise.all([
      kube.get({ apiVersion: 'apps/v1', kind, namespace: 'kube-system', name }, options),
      kube.pods({ namespace: 'kube-system', labelSelector: `k8s-app=${app}` }, options),
    ]);
    // A reboot leaves ended pods behind.
    const pods = all.filter(({ terminating, phase }) => !terminating && phase !== 'Failed' && phase !== 'Succeeded');
    const wanted = valueAt(owner, 'spec', 'replicas') ?? valueAt(owner, 'status', 'desiredNumberScheduled');
    const isMissing = owner !== undefined && wanted !== 0 && pods.length === 0;
    return [isMissing && `${name} has no pods`, ...pods.map((pod) => !pod.ready && `${pod.name} is not ready`)];
  };
  return [
    ['Kubernetes Nodes are ready', nodes],
    ['control plane pods are ready', staticPods],
    ['kube-proxy is ready', addOn('DaemonSet', 'kube-proxy', 'kube-proxy')],
    ...(fleet.expectReady ? [['CoreDNS is ready', addOn('Deployment', 'coredns', 'kube-dns')] as const] : []),
  ];
}
