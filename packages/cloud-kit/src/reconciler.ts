// Turns wanted and unwanted resources into intents, and carries those out.
import { groupBy, type CallOptions } from '@taloskit/core';
import { keyOf, type Effect, type Intent, type Phase, type Proposal, type Ref } from '@taloskit/engine';
import { isNode } from './blueprint.js';
import { isRetiring } from './labels.js';
import type { Fix, Resource, Wanted } from './resources.js';

export interface Remover<Live> {
  /** For each kind, the kinds that it needs. Deletions go in the reverse order. */
  readonly dependencies: Readonly<Record<string, readonly string[]>>;
  /** Succeeds if it is already gone. */
  remove(resource: Live, options: CallOptions): Promise<void>;
}

/** An intent, with the means to carry it out. */
export interface Task extends Omit<Intent, 'work'> {
  readonly run: (options: CallOptions) => Promise<unknown> | undefined;
}

/** By id, since duplicates share a name. */
export const removalRef = ({ kind, name, id }: Resource): Ref => ({ kind, name, qualifier: id });

/** Only the ref's own fields: an intent is plain data. */
const refOf = ({ kind, name, qualifier }: Ref): Ref => ({ kind, name, qualifier });

/** Those of `wanted` that exist are what the tasks may depend on, besides each other. */
export function proposalOf(tasks: readonly Task[], wanted: readonly Wanted[] = []): Proposal {
  const runs = new Map<string, Task['run']>();
  const intents = tasks.map(({ run, ...intent }) => {
    const work = `${intent.phase} ${keyOf(intent.ref)}`;
    runs.set(work, run);
    return { ...intent, work };
  });
  const observed = wanted.filter(({ live }) => live !== undefined).map(refOf);
  return { intents, observed, run: async ({ work }, options) => runs.get(String(work))?.(options) };
}

/** Creates it or mends it; nothing if it is as wanted. A retiring server is left as it is. */
export function ensure(wanted: Wanted, phase: Phase): Task[] {
  const { kind, live, zone, label, summary, dependsOn = [] } = wanted;
  const task = { ref: refOf(wanted), phase, zone, label, after: dependsOn.map(refOf), impact: 'none' } as const;
  if (live === undefined) return [{ ...task, action: 'create', summary, run: (options) => wanted.create?.(options) }];
  if (kind === 'server' && isRetiring(live as Resource)) return [];
  const { fixes, run } = updateOf(wanted, { late: false });
  // Asked first, since it throws for a resource that is past mending.
  const pending = wanted.pending?.(live);
  if (fixes.length > 0) return [{ ...task, ...describe(fixes), action: 'update', run }];
  return pending === undefined ? [] : [{ ...task, action: 'check', summary: `still ${pending}`, run }];
}

/** The fixes that wait until departing nodes are gone. */
export function trim(wanted: Wanted): Task[] {
  const { kind, name, zone, label } = wanted;
  const { fixes, run } = updateOf(wanted, { late: true });
  const ref = { kind, name, qualifier: 'trim' };
  if (fixes.length === 0) return [];
  return [{ ref, phase: 'cleanup', zone, label, action: 'update', impact: 'none', ...describe(fixes), run }];
}

function updateOf(wanted: Wanted, { late }: { late: boolean }) {
  const diff = (live: unknown) => [...(wanted.diff?.(live) ?? [])].filter((fix) => (fix.late ?? false) === late);
  const run: Task['run'] = (options) => wanted.update?.(wanted.live, diff, options);
  return { fixes: wanted.live === undefined ? [] : diff(wanted.live), run };
}

function describe(fixes: readonly Fix[]): Pick<Effect, 'summary' | 'fields'> {
  const fields = fixes.flatMap((fix) => fix.fields ?? []);
  const summary = fixes.flatMap((fix) => fix.summary ?? []).join('; ');
  return { ...(summary && { summary }), ...(fields.length > 0 && { fields }) };
}

/** Each goes once all that need it are gone. `networkOf` tells which zones wait for each other. */
export function removals<Live extends Resource>(
  api: Remover<Live>,
  resources: readonly Live[],
  { phase, networkOf }: { phase: Phase; networkOf: (zone: string) => string },
): Task[] {
  const byKind = [...groupBy(resources, ({ kind }) => kind)];
  const needs = (kind: string): string[] => (api.dependencies[kind] ?? []).flatMap((it) => [it, ...needs(it)]);
  byKind.sort(([a], [b]) => needs(b).length - needs(a).length);
  return byKind.flatMap(([kind, alike]) => {
    const users = byKind.flatMap(([other, items]) => (needs(other).includes(kind) ? items : []));
    return alike.map((resource) => {
      const { zone, label, unused, holdsData = kind === 'server' && isNode(resource) } = resource;
      const isNear = (user: Live) => !zone || !user.zone || networkOf(user.zone) === networkOf(zone);
      const notes = [resource.summary, unused === 'duplicate' && 'an unused duplicate'].filter(Boolean);
      return {
        ref: removalRef(resource),
        action: 'delete',
        phase,
        zone,
        label,
        summary: notes.join(', ') || undefined,
        impact: holdsData ? ['data-loss'] : [],
        after: users.filter(isNear).map(removalRef),
        run: (options) => api.remove(resource, options),
      };
    });
  });
}
