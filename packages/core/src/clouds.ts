// One cluster's drivers, taken together.
import { isDeepStrictEqual } from 'node:util';
import { change, type Change } from './changes.js';
import type {
  CloudDriver,
  CloudView,
  DestroyOptions,
  DestroyPlan,
  DriverPlan,
  Inventory,
  ObserveOptions,
} from './cloud-contract.js';
import { groupBy } from './collections.js';
import { inStages, runSteps, type Step } from './graph.js';
import { withLock } from './lock.js';
import type { CallOptions } from './progress.js';
import type { RecordKeeper } from './record-keeper.js';
import { latestRecord, recordLocations } from './record-rules.js';
import type { ClusterRecord } from './record.js';
import type { ClusterConfigs, Platforms } from './topology.js';

export interface Observation {
  readonly clouds: readonly { driver: CloudDriver; view: CloudView; locations: readonly string[] }[];
  readonly inventory: Inventory;
  readonly record: ClusterRecord | undefined;
  readonly platforms: Platforms;
}

export const RECORD_CHANGE_ID = 'cluster record';

/**
 * Observes the drivers, and then whatever else the record names, so that a region dropped from the spec is still seen.
 * A `dormant` driver is observed only if the record names its provider.
 */
export async function observeClouds(
  { drivers, dormant = [] }: { drivers: readonly CloudDriver[]; dormant?: readonly CloudDriver[] },
  options: Omit<ObserveOptions, 'locations'>,
): Promise<Observation> {
  const seen = new Map<CloudDriver, Observation['clouds'][number]>();
  const look = async (driver: CloudDriver, locations: readonly string[]) => {
    seen.set(driver, { driver, locations, view: await driver.observe({ ...options, locations }) });
  };
  const clouds = () => [...seen.values()].sort((a, b) => a.driver.provider.localeCompare(b.driver.provider));
  const inventory = () => ({
    zones: clouds().flatMap(({ view }) => view.inventory.zones),
    servers: clouds().flatMap(({ view }) => view.inventory.servers),
  });

  await Promise.all(drivers.map((driver) => look(driver, [])));
  const record = latestRecord(inventory());
  await Promise.all(
    [...drivers, ...dormant].map(async (driver) => {
      const locations = recordLocations(record, driver.provider);
      if (locations.some((name) => !driver.zones.some(({ location }) => location === name)))
        await look(driver, locations);
    }),
  );
  return {
    clouds: clouds(),
    inventory: inventory(),
    record: latestRecord(inventory()),
    platforms: Object.fromEntries(clouds().flatMap(({ view }) => Object.entries(view.platforms))),
  };
}

export function lockStoresOf({ clouds }: Observation) {
  return clouds.flatMap(({ driver, locations }) => driver.lockStores(locations));
}

/** Every cloud's plan as one. The record is written first, so that nothing is made in a region it does not name. */
export async function planClouds(
  { clouds, inventory }: Observation,
  { configs, keeper }: { configs: ClusterConfigs; keeper: RecordKeeper },
  options: CallOptions,
): Promise<DriverPlan & { readonly reserveSteps: readonly Step[] }> {
  const { record } = keeper;
  const plans = await Promise.all(clouds.map(({ view }) => view.plan({ configs, record }, options)));
  const isStale = inventory.zones.some((zone) => zone.record && !isDeepStrictEqual(zone.record, record));
  const recordStep: Step = {
    change: change({ id: RECORD_CHANGE_ID, action: 'update', kind: 'cluster record', name: configs.cluster }),
    run: (stepOptions) => keeper.update({}, stepOptions),
  };
  const afterRecord = (steps: readonly Step[]) => [
    ...(isStale ? [recordStep] : []),
    ...steps.map((step) => ({ ...step, after: [...(step.after ?? []), RECORD_CHANGE_ID] })),
  ];
  const reserveSteps = clouds.flatMap(({ view }) => view.reserveSteps);
  return {
    reserveSteps: reserveSteps.length > 0 ? afterRecord(reserveSteps) : [],
    steps: afterRecord(plans.flatMap(({ steps }) => steps)),
    operations: plans.flatMap(({ operations }) => operations),
    cleanup: plans.flatMap(({ cleanup }) => cleanup),
    notices: plans.flatMap(({ notices }) => notices),
    managesDns: plans.some(({ managesDns }) => managesDns),
  };
}

export interface Destruction {
  readonly changes: readonly Change[];
  /** What remains and still costs money, a sentence each. */
  readonly leftovers: readonly string[];
}

async function planDestruction({ clouds }: Observation, options: DestroyOptions): Promise<DestroyPlan & Destruction> {
  const plans = await Promise.all(clouds.map(({ view }) => view.planDestroy(options)));
  const inSpec = new Set(clouds.flatMap(({ driver }) => driver.zones.map(({ pool }) => pool.zone.name)));
  // Networks hold the record, and only it leads to regions outside the spec, so its last copy goes last.
  const stages = groupBy<Step, number>(
    plans.flatMap(({ steps }) => steps),
    ({ change }) => (change.kind !== 'network' ? 0 : inSpec.has(change.zone ?? '') ? 2 : 1),
  );
  const steps = inStages([0, 1, 2].map((stage) => stages.get(stage) ?? []));
  return { steps, changes: steps.map(({ change }) => change), leftovers: plans.flatMap(({ leftovers }) => leftovers) };
}

/** Deletes everything that carries the cluster's labels, using the cloud APIs alone. */
export async function destroyClouds(
  observe: (options: CallOptions) => Promise<Observation>,
  options: DestroyOptions & { readonly approve?: (destruction: Destruction) => Promise<void> },
): Promise<Destruction> {
  const observation = await observe(options);
  const { changes, leftovers } = await planDestruction(observation, options);
  const stores = lockStoresOf(observation);
  if (changes.length > 0) await options.approve?.({ changes, leftovers });
  // With nothing left to delete, taking the lock still clears one that a killed run left.
  else if ((await Promise.all(stores.map((store) => store.read(options)))).every((lock) => !lock))
    return { changes, leftovers };

  return withLock(stores, options, async (locked) => {
    const { steps, ...destruction } = await planDestruction(await observe(locked), { ...options, ...locked });
    await runSteps(steps, locked);
    return destruction;
  });
}
