import { RECORD_CHANGE_ID, TaloskitError, change, inStages, type CallOptions, type Step } from '@taloskit/core';
import { chunk } from 'es-toolkit/array/chunk';
import { bootstrap, waitForEtcd } from '../bootstrap.js';
import { isMemberAt } from '../etcd.js';
import type { Fleet, NodeRef } from '../fleet.js';
import type { FleetState } from '../observe.js';
import { quorumProblem, type Disruption } from '../quorum.js';
import { kubeNodeFault, nodeFinder, waitForNode } from '../readiness.js';
import { resumeRestore } from '../restore.js';
import { snapshotKeeperOf } from '../snapshots.js';
import { driftOf } from './drift.js';
import { oneByOne, rollout, type PlanContext, type PlanInput } from './input.js';
import { ETCD_ID, MANIFESTS_ID, bootstrapManifestSteps, manifestSteps, nodeObjectSteps } from './kubernetes-steps.js';
import { componentRepairs, configSteps, kubernetesStages, talosSteps } from './node-steps.js';
import { serverSteps, staleNodeSteps } from './server-steps.js';

export interface UnknownNode {
  readonly name: string;
  readonly zone?: string;
  readonly reason: string;
}

/** Run only the first phase that has steps, then observe and plan again: each phase changes what the next must do. */
export interface MachinePlan {
  /** Takes apart what is broken. */
  readonly repair: readonly Step[];
  /** Disrupts nothing: bootstrap, manifests, changes that need no reboot, and the wait for every node. */
  readonly settle: readonly Step[];
  /** Removes the nodes that the spec dropped. Like `roll`, it starts only from a settled cluster. */
  readonly shrink: readonly Step[];
  /** Everything else that takes a working node, router or component down. */
  readonly roll: readonly Step[];
  readonly unknown: readonly UnknownNode[];
  readonly notices: readonly string[];
}

/** Throws for what no order of steps could do safely. Writes nothing. */
export async function planMachines(
  fleet: Fleet,
  state: FleetState,
  input: PlanInput,
  options: CallOptions = {},
): Promise<MachinePlan> {
  const context = planContext(fleet, state, input);
  const { targets, hosting, faultOf } = context;
  const isRecorded = (await input.record.read()).state === 'done';
  const hasCluster = isRecorded || state.etcdData.includes('present');

  const operations = new Map(hosting?.operations.map(({ server, action }) => [server.name, action]));
  const staying = targets.filter(({ name }) => operations.get(name) !== 'replace');
  const drifts = staying.flatMap((node) => {
    const live = state.nodes.get(node.name);
    return live?.reachable ? driftOf(node, live, input) : [];
  });
  const servers = serverSteps(context, hasCluster);
  const upgrades = talosSteps(context, drifts);
  const configs = configSteps(context, drifts);
  // A config may use what only the newer of two versions knows, so it follows an upgrade and precedes a downgrade.
  const isDowngrade = drifts.some(({ talos }) => talos?.isDowngrade);
  const isUpgrade = upgrades.length > 0 && !isDowngrade;
  const rolledConfigs = configs.filter((step) => step.change.impact ?? isUpgrade);
  const calmConfigs = configs.filter((step) => !(step.change.impact ?? isUpgrade));
  const restarts = [...upgrades, ...configs.filter((step) => step.change.impact)];
  checkQuorum(
    context,
    restarts.map(({ node }) => node),
  );
  if (upgrades.some(({ node }) => node.role === 'control-plane')) snapshotKeeperOf(fleet);

  const kubernetes = await kubernetesStages(context, drifts, options);
  const [manifests, talosManifests] = await Promise.all([
    manifestSteps(context, hasCluster, options),
    bootstrapManifestSteps(context, kubernetes.length > 0, options),
  ]);
  const restarting = new Set([...operations.keys(), ...restarts.map(({ node }) => node.name)]);
  const mended = new Set([...restarting, ...calmConfigs.map(({ node }) => node.name)]);
  const waits = targets.filter((node) => faultOf(node) && !mended.has(node.name)).map((node) => waitStep(fleet, node));
  // A node that has its config and is not well may be so because of it. Its peers get theirs once it is back.
  const suspects = drifts.filter(({ node, config }) => !config && faultOf(node)).map(({ node }) => node);
  const guardedConfigs = calmConfigs.map((step) => {
    const peers = faultOf(step.node) ? [] : suspects.filter(({ role }) => role === step.node.role);
    return { ...step, after: peers.map(({ name }) => `node/${name}`) };
  });
  const versionStages = [rollout(context, upgrades), rollout(context, rolledConfigs)];

  return {
    repair: oneByOne([...servers.repairs, ...componentRepairs(context, drifts)]),
    settle: [
      ...etcdSteps(context, isRecorded),
      ...manifests.steps,
      ...inStages(rollout(context, guardedConfigs)),
      ...waits,
      ...staying.flatMap((node) => nodeObjectSteps(context, node, restarting.has(node.name))),
      ...staleNodeSteps(context),
    ],
    shrink: inStages(rollout(context, servers.removals)),
    roll: inStages([
      ...rollout(context, servers.remakes),
      ...chunk(servers.routers, 1),
      ...(isDowngrade ? versionStages.toReversed() : versionStages).flat(),
      ...kubernetes,
      talosManifests.steps,
    ]),
    unknown: fleet.nodes.flatMap(({ name, zone }) => {
      const live = state.nodes.get(name);
      return live && !live.reachable ? { name, zone, reason: live.fault } : [];
    }),
    notices: [
      ...manifests.notices,
      ...talosManifests.notices,
      ...(state.members && !state.kubeNodes
        ? ['The Kubernetes API does not answer, so Nodes and manifests were not compared.']
        : []),
      ...(hasCluster && !state.members && state.etcdData.includes('present') ? ['etcd has no quorum.'] : []),
    ],
  };
}

function planContext(fleet: Fleet, state: FleetState, input: PlanInput): PlanContext {
  const kubeNodeOf = nodeFinder(state.kubeNodes ?? []);
  return {
    ...input,
    // Past its wiping, a restore that finds data has already done its work.
    restore:
      state.members || (!input.restore?.mayWipe && state.etcdData.includes('present')) ? undefined : input.restore,
    fleet,
    state,
    kubeNodeOf,
    faultOf: (node) => nodeFault(fleet, state, node, kubeNodeOf),
  };
}

export function nodeFault(fleet: Fleet, state: FleetState, node: NodeRef, kubeNodeOf: PlanContext['kubeNodeOf']) {
  const live = state.nodes.get(node.name);
  if (!live) return 'it does not exist yet';
  const member = state.members?.find((each) => isMemberAt(each, node));
  const etcdFault =
    node.role === 'control-plane' ? (member ? member.fault : 'it is no working etcd member') : undefined;
  return live.fault ?? etcdFault ?? kubeNodeFault(fleet, kubeNodeOf(node));
}

function waitStep(fleet: Fleet, node: NodeRef): Step {
  return {
    change: change({ action: 'check', kind: 'node', name: node.name, zone: node.zone }),
    after: [`server/${node.name}`, ETCD_ID, MANIFESTS_ID],
    run: (options) => waitForNode(fleet, node, options),
  };
}

function etcdSteps({ fleet, state, record, machineIds, restore }: PlanContext, isRecorded: boolean): Step[] {
  const after = [RECORD_CHANGE_ID, ...fleet.controlPlanes.map(({ name }) => `server/${name}`)];
  const etcd = { id: ETCD_ID, kind: 'etcd', name: 'cluster' };
  if (restore) {
    const summary = 'restore from the snapshot';
    const run = async (options: CallOptions) => {
      await record.write({ state: 'done' }, options);
      await resumeRestore(fleet, restore, options);
    };
    return [{ change: change({ ...etcd, action: 'replace', summary, impact: ['data-loss'] }), after, run }];
  }
  if (!isRecorded) {
    const isStarted = state.etcdData.includes('present');
    const details = isStarted
      ? ({ action: 'update', summary: 'record that it is bootstrapped' } as const)
      : ({ action: 'create', summary: 'bootstrap' } as const);
    return [
      {
        change: change({ ...etcd, ...details }),
        after,
        run: (options) => bootstrap(fleet, { ...options, record, machineIds }),
      },
    ];
  }
  return state.members
    ? []
    : [
        {
          change: change({ ...etcd, action: 'check' }),
          after,
          run: (options) => waitForEtcd(fleet, { ...options, machineIds }),
        },
      ];
}

/** Refuses what would lose quorum even with every control plane of the spec healthy. */
function checkQuorum({ targets, hosting }: PlanContext, restarted: readonly NodeRef[]): void {
  const voters = targets.filter(({ role }) => role === 'control-plane');
  const disruptions = [
    ...restarted.map((node): Disruption => ({ kind: 'restart', node })),
    ...(hosting?.operations ?? []).flatMap(({ action, server }): Disruption[] => {
      if (server.role === 'router')
        return action === 'delete' || !server.running ? [] : [{ kind: 'isolate', zone: server.zone }];
      return action === 'resize'
        ? voters.filter(({ name }) => name === server.name).map((node) => ({ kind: 'restart', node }))
        : [];
    }),
  ];
  for (const disruption of disruptions) {
    const problem = quorumProblem(voters, disruption);
    if (!problem) continue;
    throw new TaloskitError(`This change is refused: ${problem}.`, {
      code: 'refused',
      hint: 'Make the number of control planes odd, in this edit or before it.',
    });
  }
}
