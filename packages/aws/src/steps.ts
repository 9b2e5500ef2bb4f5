import { TaloskitError, change, retry, type CallOptions, type Step } from '@taloskit/core';
import type { Catalogue } from './catalogue.js';
import { create, mend } from './converge.js';
import { hasServiceCode } from './errors.js';
import type { ObservedZone } from './live-zone.js';
import type { Region } from './region.js';
import { remove } from './removal.js';
import { isEnding, keyOf, type Kind, type Resource, type ResourceOf } from './resources.js';
import type { Goal, Ids, Wanted } from './wanted.js';

/** EC2 accepted a launch and then terminated the instance, by a fault of its own. */
const LOST_BY_AWS = /^Server\.InternalError$/;
const LAUNCH_ATTEMPTS = 5;

/** One observed zone and the means to change it. */
export interface Site {
  readonly live: ObservedZone;
  readonly region: Region;
  readonly catalogue: Catalogue;
}

/** Turns a zone's wanted resources into steps, and passes the ids of new ones on to later steps. */
export class ZoneSteps {
  readonly #site: Site;
  readonly #made = new Map<string, string>();

  constructor(site: Site) {
    this.#site = site;
  }

  readonly ids: Ids = (kind, name) =>
    this.#made.get(keyOf({ kind, name })) ?? this.#site.live.find(kind, name)?.id ?? '(new)';

  /** Creates the resource or mends it; none if it is as wanted. */
  ensure(wanted: Wanted): Step[] {
    const { kind, name, summary, after } = wanted;
    const goal = phaseOf(wanted, { late: false });
    const found = this.#site.live.find(kind, name);
    if (found) return this.update(goal, found).map((step) => ({ ...step, after }));
    const run = async (options: CallOptions) => {
      const { live, region } = this.#site;
      for (const blocker of live.all.filter((item) => item.name === name && blocks(item, kind))) {
        await remove(region, blocker, options);
      }
      const make = async () => {
        const made = await create(region, wanted, options);
        this.#made.set(keyOf(wanted), made.id);
        await mend(region, { goal, live: made }, options).catch(async (error: unknown) => {
          if (hasServiceCode(error, LOST_BY_AWS)) await remove(region, made as Resource, options);
          throw error;
        });
      };
      await retry(make, { ...options, attempts: LAUNCH_ATTEMPTS, when: (error) => hasServiceCode(error, LOST_BY_AWS) });
    };
    return [{ change: change({ action: 'create', kind, name, zone: this.#site.live.name, summary }), after, run }];
  }

  /** The fixes that wait until departing nodes are gone. */
  tidy(wanted: Wanted): Step[] {
    const found = this.#site.live.find(wanted.kind, wanted.name);
    const steps = found ? this.update(phaseOf(wanted, { late: true }), found) : [];
    return steps.map((step) => ({ ...step, change: { ...step.change, id: `tidy/${step.change.id}` } }));
  }

  update<K extends Kind>(goal: Goal<K>, live: ResourceOf<K>): Step[] {
    const fixes = (goal.fixes?.(live) ?? []).map(({ summary }) => summary);
    const pending = goal.pending?.(live);
    if (fixes.length === 0 && pending === undefined) return [];
    const summary = fixes.length > 0 ? fixes.join('; ') : `still ${pending ?? ''}`;
    const action = fixes.length > 0 ? 'update' : 'check';
    return [
      {
        change: change({ action, kind: goal.kind, name: goal.name, zone: live.zone, summary }),
        run: (options) => mend(this.#site.region, { goal, live }, options),
      },
    ];
  }
}

function phaseOf(wanted: Wanted, { late }: { late: boolean }): Goal<Kind> {
  return {
    kind: wanted.kind,
    name: wanted.name,
    fixes: (live) => (wanted.fixes?.(live) ?? []).filter((fix) => (fix.late ?? false) === late),
    pending: (live) => (late ? undefined : wanted.pending?.(live)),
  };
}

/** An ending server holds its address, and a target group that outlived its VPC holds its name. */
function blocks(namesake: ResourceOf<Kind>, kind: Kind): boolean {
  return namesake.kind === kind && (isEnding(namesake) || kind === 'target group');
}

/** For a lack of capacity: names the type, the place and what else is there. */
export async function capacityError(
  error: TaloskitError,
  { catalogue, type, availabilityZone }: { catalogue: Catalogue; type: string; availabilityZone: string },
  options: CallOptions,
): Promise<TaloskitError> {
  const others = await catalogue.alternatives(type, availabilityZone, options);
  return new TaloskitError(
    `AWS has no ${type} to give in ${availabilityZone}, which also offers ${others}. ${error.message}`,
    {
      code: 'unavailable',
      serviceCode: error.serviceCode,
      hint: 'Choose another type, or run the same command later: it continues from here.',
    },
  );
}
