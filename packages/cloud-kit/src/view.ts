import type { CallOptions } from '@taloskit/core';
import { RECORD_HOLDER, inStages, type CloudView, type Phase } from '@taloskit/engine';
import { difference } from 'es-toolkit/array/difference';
import { partition } from 'es-toolkit/array/partition';
import type { BlueprintZone } from './blueprint.js';
import type { Checked, CloudApi, Teardown } from './cloud-api.js';
import { inventoryOf, nodeDeletions, type CloudState } from './networks.js';
import { ensure, proposalOf, removals, trim, type Task } from './reconciler.js';
import type { Resource } from './resources.js';

/** The plans that follow from one observation. */
export function viewOf<Zone extends BlueprintZone, Live extends Resource, Facts extends Checked>(
  api: CloudApi<Zone, Live, Facts>,
  state: CloudState<Zone, Live>,
): Omit<CloudView, 'platforms'> {
  const inventory = inventoryOf(state);
  const networks = [...state.networks, ...state.dropped];
  const homes = new Map(state.networks.flatMap(({ name, zones }) => zones.map(({ pool }) => [pool.zone.name, name])));
  let checking: Promise<Facts> | undefined;
  const check = (options: CallOptions) => (checking ??= api.check(state, options));
  const addresses = (facts: Facts) => state.networks.flatMap((network) => api.addresses(network, facts));
  const remove = (resources: readonly Live[], phase: Phase) =>
    removals(api, resources, { phase, networkOf: (zone) => homes.get(zone) ?? zone });

  function takeDown(resources: readonly Live[], { kept = [], more = [], updates = [] }: Teardown<Live>): Task[] {
    const tasks = updates.flatMap((wanted) => ensure(wanted, 'cleanup'));
    const [last, first] = partition(tasks, ({ ref }) => ref.kind === RECORD_HOLDER);
    return inStages([first, remove([...difference(resources, kept), ...more], 'cleanup'), last]);
  }

  return {
    inventory,
    operations: async (options) => [...(await check(options)).operations, ...nodeDeletions(state, inventory)],

    async cost(options) {
      return { current: 0, planned: 0, unpriced: [], ...(await api.cost?.(state, await check(options), options)) };
    },

    async planAddresses(options) {
      const wanted = addresses(await check(options));
      const tasks = wanted.flatMap((item) => (item.live === undefined ? ensure(item, 'reserve') : []));
      return proposalOf(tasks, wanted);
    },

    async plan(input, options) {
      const facts = await check(options);
      const [{ debris = [], notices = [], managesDns = false, ...resources }, teardown = {}] = await Promise.all([
        api.resources(state, { ...input, facts }, options),
        state.dropped.length > 0 ? api.teardown?.(state, { networks: state.dropped }, options) : undefined,
      ]);
      const wanted = [...addresses(facts).filter(({ live }) => live !== undefined), ...resources.wanted];
      const inUse = new Set(wanted.map(({ live }) => live));
      const strays = networks.flatMap(({ live }) => live.all.filter((item) => !inUse.has(item) && isDisposable(item)));
      const tasks = [
        ...inStages(debris.map((item) => remove([item], 'provision'))),
        ...wanted.flatMap((item) => ensure(item, 'provision')),
        ...inStages([wanted.flatMap(trim), takeDown(strays, teardown)]),
      ];
      const forecast = (tasks.length > 0 ? api.forecast?.(tasks) : undefined) ?? [];
      return { ...proposalOf(tasks, wanted), managesDns, notices: notices.concat(teardown.leftovers ?? [], forecast) };
    },

    async planDestroy(options) {
      const teardown = (await api.teardown?.(state, { networks, destroy: options }, options)) ?? {};
      const tasks = takeDown(state.resources, teardown);
      api.forecast?.(tasks);
      return { ...proposalOf(tasks), notices: teardown.leftovers };
    },
  };
}

/** A node goes by `operations`, behind a drain and the quorum gate. A server of no known role is left alone. */
function isDisposable(item: Resource): boolean {
  if (item.unused) return item.unused === 'duplicate';
  return item.kind !== 'server' || item.role === 'router' || item.role === 'test-client';
}
