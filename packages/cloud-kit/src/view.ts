import type { CallOptions, Platforms } from '@taloskit/core';
import { RECORD_HOLDER, inStages, type CloudProposal, type CloudView, type Intent } from '@taloskit/engine';
import { difference } from 'es-toolkit/array/difference';
import { partition } from 'es-toolkit/array/partition';
import { isNode, type BlueprintZone } from './blueprint.js';
import type { Checked, CloudApi, Teardown } from './cloud-api.js';
import { inventoryOf, nodeDeletions, type CloudState } from './networks.js';
import { ResourceReconciler, refOf } from './reconciler.js';
import type { Resource } from './resources.js';

/** The plans that follow from one observation. */
export function viewOf<Zone extends BlueprintZone, Live extends Resource, Facts extends Checked>(
  api: CloudApi<Zone, Live, Facts>,
  state: CloudState<Zone, Live>,
  platforms: Platforms,
): CloudView {
  const inventory = inventoryOf(state);
  const homes = new Map(state.networks.flatMap(({ name, zones }) => zones.map(({ pool }) => [pool.zone.name, name])));
  let checking: Promise<Facts> | undefined;
  const check = (options: CallOptions) => (checking ??= api.check(state, options));
  const addresses = (facts: Facts) => state.networks.flatMap((network) => api.addresses(network, facts));

  async function propose(
    build: (reconciler: ResourceReconciler<Live>) => Promise<CloudProposal> | CloudProposal,
  ): Promise<CloudProposal> {
    const reconciler = new ResourceReconciler(api, (zone) => homes.get(zone) ?? zone);
    return { ...(await build(reconciler)), run: reconciler.run.bind(reconciler) };
  }

  return {
    inventory,
    platforms,
    operations: async (options) => [...(await check(options)).operations, ...nodeDeletions(state, inventory)],

    async cost(options) {
      return { current: 0, planned: 0, unpriced: [], ...(await api.cost?.(state, await check(options), options)) };
    },

    planAddresses: (options) =>
      propose(async (reconciler) => {
        const [existing, missing] = partition(addresses(await check(options)), ({ live }) => live !== undefined);
        return {
          observed: existing.map(refOf),
          intents: missing.flatMap((wanted) => reconciler.ensure(wanted, 'reserve')),
        };
      }),

    plan: (input, options) =>
      propose(async (reconciler) => {
        const facts = await check(options);
        const [resources, teardown = {}] = await Promise.all([
          api.resources(state, { ...input, facts }, options),
          state.dropped.length > 0 ? api.teardown?.(state, { networks: state.dropped }, options) : undefined,
        ]);
        const wanted = [...addresses(facts).filter(({ live }) => live !== undefined), ...resources.wanted];
        const inUse = new Set(wanted.map(({ live }) => live));
        // Nodes go by `operations`, behind a drain and the quorum gate.
        const isStray = (item: Live) =>
          !inUse.has(item) &&
          (item.unused ? item.unused === 'duplicate' : item.kind !== 'server' || (!!item.server && !isNode(item)));
        const strays = [...state.networks, ...state.dropped].flatMap(({ live }) => live.all.filter(isStray));
        const debris = (resources.debris ?? []).map((item) => reconciler.remove([item], 'provision'));
        const trims = wanted.flatMap((item) => reconciler.trim(item));
        const intents = [
          ...inStages(debris),
          ...wanted.flatMap((item) => reconciler.ensure(item, 'provision')),
          ...inStages([trims, teardownIntents(reconciler, strays, teardown)]),
        ];
        const forecast = intents.length > 0 ? api.forecast?.(intents) : undefined;
        return {
          intents,
          observed: wanted.filter(({ live }) => live !== undefined).map(refOf),
          notices: [...(resources.notices ?? []), ...(teardown.leftovers ?? []), ...(forecast ? [forecast] : [])],
          managesDns: resources.managesDns ?? false,
        };
      }),

    planDestroy: (options) =>
      propose(async (reconciler) => {
        const networks = [...state.networks, ...state.dropped];
        const teardown = (await api.teardown?.(state, { networks, destroy: options }, options)) ?? {};
        const intents = teardownIntents(reconciler, state.resources, teardown);
        api.forecast?.(intents);
        return { intents, notices: teardown.leftovers };
      }),
  };
}

function teardownIntents<Live extends Resource>(
  reconciler: ResourceReconciler<Live>,
  resources: readonly Live[],
  { kept = [], more = [], updates = [] }: Teardown<Live>,
): Intent[] {
  const intents = updates.flatMap((wanted) => reconciler.ensure(wanted, 'cleanup'));
  const [last, first] = partition(intents, ({ ref }) => ref.kind === RECORD_HOLDER);
  return inStages([first, reconciler.remove([...difference(resources, kept), ...more], 'cleanup'), last]);
}
