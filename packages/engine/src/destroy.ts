import { callOptions, type CallOptions, type Change } from '@taloskit/core';
import { lockStoresOf, type ObservedClouds } from './clouds.js';
import { RECORD_HOLDER, type DestroyOptions } from './driver.js';
import { distinctChanges, runAfter, type Intent } from './intent.js';
import { withLock } from './lock.js';
import type { Plan, Planner, Proposal } from './plan.js';
import { reconcile } from './reconcile.js';

export interface Destruction {
  readonly changes: readonly Change[];
  /** What remains and still costs money, a sentence each. */
  readonly leftovers: readonly string[];
}

interface DestroyHooks {
  readonly confirm?: (destruction: Destruction) => boolean | Promise<boolean>;
  /** Runs under the lock, before the first deletion. */
  readonly begin?: (observed: ObservedClouds, options: CallOptions) => Promise<void>;
  /** Add to the plan, such as leftovers that no cloud knows of. */
  readonly planners?: readonly Planner<ObservedClouds>[];
}

/** Networks hold the record, and only it leads to regions outside the spec, so its last copy goes last. */
async function planDestruction({ clouds }: ObservedClouds, options: DestroyOptions): Promise<Proposal[]> {
  const proposals = await Promise.all(clouds.map(({ view }) => view.planDestroy(options)));
  const inSpec = new Set(clouds.flatMap(({ driver }) => driver.zones.map(({ pool }) => pool.zone.name)));
  const rankOf = ({ ref, zone = '' }: Intent) => (ref.kind !== RECORD_HOLDER ? 0 : inSpec.has(zone) ? 2 : 1);
  const all = proposals.flatMap(({ intents = [] }) => intents);
  const earlier = [0, 1, 2].map((rank) => all.filter((intent) => rankOf(intent) < rank));
  // The order among networks is decided here alone: a cloud's own could run against it.
  const ordered = (intent: Intent) => {
    const after = intent.after?.filter(({ kind }) => kind !== RECORD_HOLDER);
    return runAfter({ ...intent, after }, earlier[rankOf(intent)] ?? []);
  };
  return proposals.map((proposal) => ({ ...proposal, intents: proposal.intents?.map(ordered) }));
}

/** Deletes everything that carries the cluster's labels, using the cloud APIs alone. */
export async function destroyClouds(
  observe: (options: CallOptions) => Promise<ObservedClouds>,
  options: DestroyOptions & DestroyHooks,
): Promise<Destruction> {
  const { confirm, begin, planners = [], deleteVolumes } = options;
  const planner: Planner<ObservedClouds> = (clouds, call) => planDestruction(clouds, { ...call, deleteVolumes });
  const describe = ({ intents, notices }: Plan) => ({ changes: distinctChanges(intents), leftovers: notices });
  const { observed, plan, changes } = await reconcile(
    { observe, begin, planners: [planner, ...planners], lockStores: lockStoresOf, singleRound: true },
    { ...callOptions(options), confirm: (shown) => (confirm ? confirm(describe(shown)) : true) },
  );
  // With nothing left to delete, taking the lock still clears one that a killed run left.
  const stores = changes.length > 0 ? [] : lockStoresOf(observed);
  const locks = await Promise.all(stores.map((store) => store.read(options)));
  if (locks.some(Boolean)) await withLock(stores, callOptions(options), () => Promise.resolve());
  return describe(plan);
}
