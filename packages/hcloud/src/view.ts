// One observation, and the plans that follow from it.
import type { CloudView, Step } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import type { Catalog } from './catalog.js';
import { choose, needsCatalog } from './choices.js';
import { estimateCost } from './cost.js';
import { isNode } from './desired.js';
import { planDestroy } from './destroy.js';
import { planDns } from './dns.js';
import { edgeOf } from './edge-steps.js';
import { inventoryOf, platformsOf, type State } from './live.js';
import { once, type Effect } from './once.js';
import type { Settings } from './options.js';
import { Project } from './project.js';
import { cleanupSteps, isBuilder, sweepSteps } from './removal.js';
import { imagesFor } from './snapshots.js';
import { placeholderKey } from './ssh-key.js';
import { userDataFor } from './user-data.js';
import type { Pricing } from './wire.js';
import { planZone } from './zone-steps.js';

/** What a driver keeps from one observation to the next. */
export interface Session {
  readonly project: Project;
  readonly settings: Settings;
  readonly installer: string;
  readonly catalog: ReturnType<typeof once<Catalog>>;
  readonly pricing: Effect<Pricing>;
}

/** Three writes make a server, and its share of the polling comes on top. */
const REQUESTS_PER_STEP = 3.3;

export function viewOf(state: State, session: Session): CloudView {
  const { project, settings } = session;
  /** Stock changes, and a driver may outlive a shortage, so any failure has the catalogue read anew. */
  const doubting =
    <T>(effect: Effect<T>): Effect<T> =>
    (options) =>
      effect(options).catch((error: unknown) => {
        session.catalog.forget();
        throw error;
      });
  const offer = once(
    doubting(async (options) => {
      const catalog = needsCatalog(state) ? await session.catalog(options) : undefined;
      return { catalog, choices: choose(state, catalog) };
    }),
  );
  const edges = state.zones.map((zone) => ({
    zone,
    edge: edgeOf(project, zone, async (options) => (await offer(options)).choices),
  }));

  return {
    inventory: inventoryOf(state),
    platforms: platformsOf(state.zones, session.installer),
    reserveSteps: edges.flatMap(({ edge }) => edge.reserveSteps),
    planDestroy: (options) => planDestroy(project, state, options),

    async cost(options) {
      const [{ choices }, pricing] = await Promise.all([offer(options), session.pricing(options)]);
      return estimateCost(state, choices, pricing);
    },

    async plan({ configs, record }, options) {
      const [{ catalog, choices }, dns] = await Promise.all([offer(options), planDns(project, configs, options)]);
      const orders = [...choices.orders.values()];
      const nodes = orders.map(({ desired }) => desired).filter(({ role }) => isNode(role));
      const userData = userDataFor(nodes, configs);
      const { servers } = state.owned;
      const isLeaving = state.zones.length === 0 && state.owned.networks.length > 0;
      const keys =
        orders.length > 0 || isLeaving || servers.some(isBuilder) ? await project.owned('ssh_keys', options) : [];
      const sweeps = sweepSteps(project, servers, keys);
      const context = { project, settings, sweeps: sweeps.map(({ change }) => change.id) };
      const images = catalog ? await imagesFor(orders, { ...context, catalog }, options) : new Map<string, never>();
      const sshKey = placeholderKey(project, keys);
      const networkZone = (location: string) =>
        catalog?.locations.find((it) => it.name === location)?.network_zone ?? '';
      const supplies = { project, record, choices, sshKey, userData, images, networkZone };
      const zones = edges.map(({ zone, edge }) => planZone(zone, edge, supplies));

      const steps: Step[] = [
        ...sweeps,
        ...(orders.length > 0 ? sshKey.steps : []),
        ...uniq([...images.values()]).flatMap((image) => image.steps),
        ...dns.steps,
        ...zones.flatMap((zone) => zone.steps),
      ];
      const pace =
        steps.length > 0 ? project.api.throttle.expect(Math.ceil(steps.length * REQUESTS_PER_STEP)) : undefined;
      return {
        steps: steps.map((step) => ({ ...step, run: doubting((call) => step.run(call)) })),
        operations: choices.operations,
        cleanup: [
          ...dns.cleanup,
          ...zones.flatMap((zone) => zone.cleanup),
          ...cleanupSteps(project, state, isLeaving ? keys : []),
        ],
        notices: [...dns.notices, ...(pace ? [pace] : [])],
        managesDns: dns.managesDns,
      };
    },
  };
}
