import {
  change,
  operationChange,
  retry,
  type CallOptions,
  type ServerControl,
  type ServerOperation,
  type Step,
} from '@taloskit/core';
import type { KubeNode } from '@taloskit/kube-client';
import { isMemberAt, memberFault, removeMember } from '../etcd.js';
import type { NodeRef } from '../fleet.js';
import { waitUntilSafe } from '../gate.js';
import { operateRouter, operateServer, removeNode, replaceNode, resizeNode } from '../servers.js';
import type { NodeStep, PlanContext } from './input.js';

export interface ServerSteps {
  /** For what is down or was never up. These wait for nothing else to be healthy, since they are the cure. */
  readonly repairs: readonly Step[];
  readonly removals: readonly NodeStep[];
  readonly remakes: readonly NodeStep[];
  readonly routers: readonly Step[];
}

/** `hasCluster` is false before the first bootstrap, when there is nothing to drain and no quorum to keep. */
export function serverSteps(context: PlanContext, hasCluster: boolean): ServerSteps {
  const { fleet, state, hosting, faultOf } = context;
  const [repairs, removals, remakes, routers]: [Step[], NodeStep[], NodeStep[], Step[]] = [[], [], [], []];
  if (!hosting) return { repairs, removals, remakes, routers };
  const { control } = hosting;
  // After a repair the next round makes the server again, along with everything else that is missing.
  const takeDown: ServerControl = { ...control, recreate: () => Promise.resolve() };
  const nodes = new Map(fleet.nodes.map((node) => [node.name, node]));
  let hasControlPlaneRepair = false;

  for (const operation of hosting.operations) {
    const { server, action } = operation;
    const step = (run: Step['run']) => ({ change: operationChange(operation), after: [`server/${server.name}`], run });
    const cloudOnly = step((options) => operateServer(takeDown, operation, options));
    const node = nodes.get(server.name);
    const isKnownDown = server.retiring || !server.running;

    if (server.role === 'router') {
      const zoneIsDown =
        isKnownDown &&
        fleet.nodes.some(
          (each) =>
            each.zone === server.zone && (!state.members || isDead(context, each) || state.nodes.get(each.name)?.fault),
        );
      if (!zoneIsDown && hasCluster) routers.push(step((options) => operateRouter(fleet, control, operation, options)));
      else if (!state.members) repairs.push(cloudOnly);
      else {
        const gate = (options: CallOptions) => waitUntilSafe(fleet, { kind: 'isolate', zone: server.zone }, options);
        repairs.push(step((options) => gate(options).then(() => cloudOnly.run(options))));
      }
    } else if (!node || server.address === undefined || isOutsideCluster(context, operation, hasCluster)) {
      repairs.push(cloudOnly);
    } else if (isLoneMember(context, node) && faultOf(node)) {
      repairs.push(step(nodeProcedure(context, node, operation, control)));
    } else if (isDead(context, node)) {
      // One control plane a round, so that it is made again before the next is taken apart.
      if (node.role === 'control-plane' && hasControlPlaneRepair) continue;
      hasControlPlaneRepair ||= node.role === 'control-plane';
      repairs.push(
        step(
          nodeProcedure(context, node, action === 'replace' ? { ...operation, action: 'delete' } : operation, control),
        ),
      );
    } else {
      (action === 'delete' ? removals : remakes).push({
        node,
        ...step(nodeProcedure(context, node, operation, control)),
      });
    }
  }
  return { repairs: [...staleMemberSteps(context), ...repairs], removals, remakes, routers };
}

function isLoneMember({ state: { members } }: PlanContext, node: NodeRef): boolean {
  return members !== undefined && members.every((member) => isMemberAt(member, node));
}

/** On the word of etcd or Kubernetes. A node that we merely cannot see, or that is only unwell, takes its turn. */
function isDead({ state, kubeNodeOf }: PlanContext, node: NodeRef): boolean {
  if (!state.members) return false;
  if (node.role === 'control-plane') return !state.members.some((member) => isMemberAt(member, node) && !member.fault);
  return state.kubeNodes !== undefined && !kubeNodeOf(node)?.ready && !state.nodes.get(node.name)?.reachable;
}

function isOutsideCluster({ state, restore }: PlanContext, { server }: ServerOperation, hasCluster: boolean): boolean {
  if (restore) return server.role === 'control-plane' && server.retiring && !state.nodes.get(server.name)?.reachable;
  // Silence alone proves nothing: someone may have bootstrapped it by hand.
  return !hasCluster && (server.retiring || !server.running || state.etcdData.includes('empty'));
}

function nodeProcedure(
  { fleet }: PlanContext,
  node: NodeRef,
  operation: ServerOperation,
  control: ServerControl,
): Step['run'] {
  const hosted = { node, server: operation.server, control };
  if (operation.action === 'resize') return (options) => resizeNode(fleet, hosted, operation.type, options);
  return (options) => (operation.action === 'replace' ? replaceNode : removeNode)(fleet, hosted, options);
}

/** Members whose server is gone. While one is listed, etcd takes no new member. */
function staleMemberSteps({ fleet, state, hosting }: PlanContext): Step[] {
  const hasServer = (address: string) => hosting?.servers.some((server) => server.address === address);
  return (state.members ?? [])
    .filter(({ fault, address }) => fault && hosting?.ownsAddress(address) && !hasServer(address))
    .map((member) => ({
      change: change({
        action: 'delete',
        kind: 'etcd member',
        name: member.name,
        zone: member.zone,
        summary: 'its server is gone',
      }),
      async run(options) {
        // A cloud's list can lag; a member that answers is not gone.
        if (await memberFault(fleet, member, options)) await removeMember(fleet, member.id, options);
      },
    }));
}

/** Nodes of ours whose machine is gone or was renamed. Others, such as an autoscaler's, are left alone. */
export function staleNodeSteps({ fleet, state, hosting, kubeNodeOf }: PlanContext): Step[] {
  const accounted = new Set(fleet.nodes.map(kubeNodeOf));
  const inUse = new Set(fleet.nodes.map(({ address }) => address));
  const isOurs = ({ name, ready }: KubeNode, address: string) =>
    hosting?.ownsAddress(address) && (/-(control-plane|worker)-\d+$/.test(name) || (!ready && inUse.has(address)));
  return (state.kubeNodes ?? [])
    .filter((node) => !accounted.has(node) && node.addresses.some((address) => isOurs(node, address)))
    .map(({ name }) => ({
      change: change({ action: 'delete', kind: 'Kubernetes Node', name, summary: 'its machine is gone' }),
      run: (options) => retry(async () => (await fleet.kube(options)).deleteNode(name, options), options),
    }));
}
