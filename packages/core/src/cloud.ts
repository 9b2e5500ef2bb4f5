import type { CloudDriver, CloudPlan, DestroyOptions, Server } from './cloud-contract.js';
import { destroyClouds, lockStoresOf, observeClouds, planClouds, type Destruction } from './clouds.js';
import { TaloskitError } from './errors.js';
import { changesOf, runSteps } from './graph.js';
import { withLock } from './lock.js';
import type { CallOptions } from './progress.js';
import { RecordKeeper } from './record-keeper.js';
import { recordFor } from './record-rules.js';
import type { BootstrapRecord } from './record.js';
import { operationChange } from './server-operations.js';
import type { ClusterConfigs, Platforms } from './topology.js';

export interface CloudResult extends CloudPlan {
  /** For `talosApply`, as is `bootstrapRecord`. */
  readonly servers: readonly Server[];
  readonly bootstrapRecord: BootstrapRecord;
}

/** A cloud stage. Apart from `destroy` it only adds and mends: it never takes a node or router down. */
export interface Cloud {
  readonly driver: CloudDriver;
  /** Whether anything carries the cluster's labels. */
  exists(options?: CallOptions): Promise<boolean>;
  /** What `reserve` would give, with stand-ins for missing addresses. Enough to render configs for `plan`. */
  platforms(options?: CallOptions): Promise<Platforms>;
  /** Secures the public addresses that machine configs name. */
  reserve(options?: CallOptions): Promise<Platforms>;
  plan(configs: ClusterConfigs, options?: CallOptions): Promise<CloudPlan>;
  apply(configs: ClusterConfigs, options?: CallOptions): Promise<CloudResult>;
  destroy(options?: DestroyOptions): Promise<Destruction>;
}

export function createCloud(driver: CloudDriver): Cloud {
  const observe = (options: CallOptions) => observeClouds({ drivers: [driver] }, options);

  async function prepare(configs: ClusterConfigs, options: CallOptions) {
    const observation = await observe(options);
    const keeper = new RecordKeeper(observation, recordFor(configs, [driver], observation.inventory));
    const { reserveSteps, steps, operations, cleanup, notices } = await planClouds(
      observation,
      { configs, keeper },
      options,
    );
    const pending = [...operations.map(operationChange), ...changesOf(cleanup)];
    const plan: CloudPlan = { changes: changesOf([...reserveSteps, ...steps]), pending, notices };
    return { observation, keeper, steps, plan };
  }

  return {
    driver,
    exists: async (options = {}) => (await observe(options)).inventory.zones.length > 0,
    platforms: async (options = {}) => (await observe(options)).platforms,
    plan: async (configs, options = {}) => (await prepare(configs, options)).plan,
    destroy: (options = {}) => destroyClouds(observe, options),

    async reserve(options = {}) {
      const observation = await observe(options);
      if (observation.clouds.every(({ view }) => view.reserveSteps.length === 0)) return observation.platforms;
      return withLock(lockStoresOf(observation), options, async (locked) => {
        await runSteps(
          (await observe(locked)).clouds.flatMap(({ view }) => view.reserveSteps),
          locked,
        );
        return (await observe(locked)).platforms;
      });
    },

    async apply(configs, options = {}) {
      const first = await prepare(configs, options);
      const platforms = [...Object.values(configs.platforms), ...Object.values(first.observation.platforms)];
      if (platforms.some(({ reserved }) => !reserved)) {
        throw new TaloskitError('These configs hold stand-ins for addresses that are not reserved.', {
          code: 'invalid-input',
          hint: "Render them with the platforms that the cloud's `reserve` returns.",
        });
      }
      const result = ({ plan, keeper }: typeof first, { inventory } = first.observation) => ({
        ...plan,
        servers: inventory.servers,
        bootstrapRecord: keeper.bootstrapRecord,
      });
      if (first.steps.length === 0) return result(first);
      return withLock(lockStoresOf(first.observation), options, async (locked) => {
        const prepared = await prepare(configs, locked);
        await runSteps(prepared.steps, locked);
        return result(prepared, await observe(locked));
      });
    },
  };
}
