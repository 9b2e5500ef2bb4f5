import { isDeepStrictEqual } from 'node:util';
import type { CallOptions, ClusterConfigs } from '@taloskit/core';
import { partition } from 'es-toolkit/array/partition';
import { operationsOf, type ObservedClouds } from './clouds.js';
import type { CloudProposal, ServerOperation } from './driver.js';
import { effectsOf, serverRef, type Effect, type Intent } from './intent.js';
import type { Proposal } from './plan.js';
import { RecordKeeper } from './record-keeper.js';
import { wholesaleMarker } from './wholesale.js';

/** What the clouds are planned from. */
export interface CloudGoal extends ObservedClouds {
  /** What new servers boot with. */
  readonly bootConfigs: ClusterConfigs;
  readonly keeper: RecordKeeper;
}

export function planAddresses({ clouds }: ObservedClouds, options: CallOptions): Promise<Proposal[]> {
  return Promise.all(clouds.map(({ view }) => view.planAddresses(options)));
}

/** The record and every cloud's resources. Its clean-up is safe only beside a planner that takes nodes away. */
export async function planClouds(goal: CloudGoal, options: CallOptions): Promise<CloudProposal[]> {
  const { clouds, inventory, bootConfigs: configs, keeper } = goal;
  const { record } = keeper;
  const { markIntent } = wholesaleMarker(clouds.map(({ driver }) => driver));
  const isStale = inventory.zones.some((zone) => zone.record && !isDeepStrictEqual(zone.record, record));
  return [
    { observed: inventory.servers.map(({ name }) => serverRef(name)) },
    isStale ? keeper.propose({ cluster: configs.cluster, phase: 'record' }, {}) : {},
    ...(await planAddresses(goal, options)),
    ...(await Promise.all(clouds.map(({ view }) => view.plan({ configs, record }, options)))).map((proposal) => ({
      ...proposal,
      intents: proposal.intents?.map(markIntent),
    })),
  ];
}

/** For a run that contacts no node: what would take one down, and the clean-up that follows, is left pending. */
export async function planCloudsAlone(goal: CloudGoal, options: CallOptions): Promise<CloudProposal[]> {
  const additive = (await planClouds(goal, options)).map((proposal) => {
    const [cleanup, intents] = partition(proposal.intents ?? [], ({ phase }) => phase === 'cleanup');
    return { ...proposal, intents, pending: effectsOf(cleanup) };
  });
  return [{ pending: (await operationsOf(goal, options)).map(operationEffect) }, ...additive];
}

export function operationEffect(operation: ServerOperation): Effect & Pick<Intent, 'obstacle'> {
  const { action, reason, objections, obstacle, wholesale, gamble } = operation;
  const { name, zone, role } = operation.server;
  return {
    ...(objections && { objections }),
    ...(obstacle && { obstacle }),
    ...(wholesale && { wholesale }),
    ...(gamble && { gamble }),
    ref: { kind: role === 'router' ? 'router' : 'node', name },
    action: action === 'resize' ? 'update' : action,
    impact: [role === 'router' ? 'outage' : action === 'resize' ? 'reboot' : 'data-loss'],
    server: name,
    zone,
    summary: reason,
  };
}
