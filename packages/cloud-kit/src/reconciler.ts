// Turns wanted and unwanted resources into intents, and carries those out.
import { groupBy, type CallOptions } from '@taloskit/core';
import { keyOf, type Effect, type Intent, type Phase, type Ref } from '@taloskit/engine';
import { isNode } from './blueprint.js';
import { isRetiring } from './networks.js';
import type { Fix, Resource, Wanted } from './resources.js';

export interface Remover<Live> {
  /** For each kind, the kinds that it needs. Deletions go in the reverse order. */
  readonly dependencies: Readonly<Record<string, readonly string[]>>;
  /** Succeeds if it is already gone. */
  remove(resource: Live, options: CallOptions): Promise<void>;
}

type Work = 'create' | 'update' | 'trim' | 'remove';

/** By id, since duplicates share a name. */
export const removalRef = ({ kind, name, id }: Resource): Ref => ({ kind, name, qualifier: id });

/** Only the ref's own fields: an intent is plain data. */
export const refOf = ({ kind, name, qualifier }: Ref): Ref => ({ kind, name, qualifier });

export class ResourceReconciler<Live extends Resource> {
  readonly #api: Remover<Live>;
  readonly #networkOf: (zone: string) => string;
  readonly #wanted = new Map<string, Wanted>();
  readonly #unwanted = new Map<string, Live>();

  constructor(api: Remover<Live>, networkOf: (zone: string) => string) {
    this.#api = api;
    this.#networkOf = networkOf;
  }

  /** Creates it or mends it; nothing if it is as wanted. A retiring server is left as it is. */
  ensure(wanted: Wanted, phase: Phase): Intent<Work>[] {
    const { kind, live, summary, dependsOn = [] } = wanted;
    const common = {
      ...this.#about(wanted, refOf(wanted)),
      phase,
      after: dependsOn.map(refOf),
      impact: 'none',
    } as const;
    if (live === undefined) return wanted.create ? [{ ...common, action: 'create', summary, work: 'create' }] : [];
    if (kind === 'server' && isRetiring(live as Resource)) return [];
    const fixes = diffOf(wanted, 'update')(live);
    if (fixes.length > 0) return [{ ...common, ...describe(fixes), action: 'update', work: 'update' }];
    const pending = wanted.pending?.(live);
    return pending === undefined ? [] : [{ ...common, action: 'check', summary: `still ${pending}`, work: 'update' }];
  }

  /** The fixes that wait until departing nodes are gone. */
  trim(wanted: Wanted): Intent<Work>[] {
    const fixes = wanted.live === undefined ? [] : diffOf(wanted, 'trim')(wanted.live);
    if (fixes.length === 0) return [];
    const about = this.#about(wanted, { kind: wanted.kind, name: wanted.name, qualifier: 'trim' });
    return [{ ...about, ...describe(fixes), phase: 'cleanup', action: 'update', impact: 'none', work: 'trim' }];
  }

  /** Each goes once all that need it are gone. Networks go at their own pace. */
  remove(resources: readonly Live[], phase: Phase): Intent<Work>[] {
    const byKind = groupBy(resources, ({ kind }) => kind);
    const needs = (kind: string): string[] => (this.#api.dependencies[kind] ?? []).flatMap((it) => [it, ...needs(it)]);
    const ordered = [...byKind].sort(([a], [b]) => needs(b).length - needs(a).length);
    return ordered.flatMap(([kind, alike]) => {
      const users = [...byKind].flatMap(([other, items]) => (needs(other).includes(kind) ? items : []));
      return alike.map((resource) => {
        const { zone, label, unused, holdsData = resource.kind === 'server' && isNode(resource) } = resource;
        const ref = removalRef(resource);
        this.#unwanted.set(keyOf(ref), resource);
        const summary = [resource.summary, unused === 'duplicate' && 'an unused duplicate'].filter(Boolean).join(', ');
        const isNear = (user: Live) => !zone || !user.zone || this.#networkOf(user.zone) === this.#networkOf(zone);
        return {
          ...{ ref, phase, zone, label, action: 'delete', summary: summary || undefined, work: 'remove' },
          impact: holdsData ? ['data-loss'] : [],
          after: users.filter(isNear).map(removalRef),
        };
      });
    });
  }

  async run({ ref, work }: Intent<Work>, options: CallOptions): Promise<unknown> {
    const [wanted, unwanted] = [this.#wanted.get(keyOf(ref)), this.#unwanted.get(keyOf(ref))];
    if (work === 'remove' && unwanted) return this.#api.remove(unwanted, options);
    if (work === 'create' && wanted?.create) return wanted.create(options);
    if (wanted?.update) return wanted.update(wanted.live, diffOf(wanted, work), options);
    throw new Error(`${keyOf(ref)} has no way to ${work}.`);
  }

  #about(wanted: Wanted, ref: Ref) {
    this.#wanted.set(keyOf(ref), wanted);
    return { ref, zone: wanted.zone, label: wanted.label };
  }
}

function diffOf(wanted: Wanted, work: Work): (live: unknown) => Fix[] {
  return (live) => (wanted.diff?.(live) ?? []).filter(({ late = false }) => late === (work === 'trim'));
}

function describe(fixes: readonly Fix[]): Pick<Effect, 'summary' | 'fields'> {
  const fields = fixes.flatMap((fix) => fix.fields ?? []);
  const summary = fixes.flatMap((fix) => fix.summary ?? []).join('; ');
  return { ...(summary && { summary }), ...(fields.length > 0 && { fields }) };
}
