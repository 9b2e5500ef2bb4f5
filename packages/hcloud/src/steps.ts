// The three shapes of step that every kind of resource shares.
import { change, type CallOptions, type Change, type Step } from '@taloskit/core';
import type { Desired } from './desired.js';
import type { Fix } from './drift.js';
import { roleOf, zoneOf } from './live.js';
import { once, type Effect } from './once.js';
import type { Project } from './project.js';
import { KIND_WORDS, type Kind, type Kinds, type Resource } from './wire.js';

/** A resource that others depend on. */
export interface Provision<T> {
  /** Its step's id, whether or not it needs one. */
  readonly id: string;
  readonly steps: readonly Step[];
  /** Creates it on first use if it is missing, so that a step also works without the rest of its plan. */
  readonly get: Effect<T>;
}

export function stepId(kind: Kind, { name }: Desired): string {
  return `${KIND_WORDS[kind]}/${name}`;
}

export function changeOf(
  action: Change['action'],
  kind: Kind,
  resource: Desired,
  details: Partial<Change> = {},
): Change {
  const role = kind === 'servers' ? roleOf(resource) : undefined;
  return change({
    id: stepId(kind, resource),
    action,
    kind: role === 'router' || role === 'test-client' ? role.replace('-', ' ') : KIND_WORDS[kind],
    name: resource.name,
    zone: zoneOf(resource),
    ...details,
  });
}

interface Recipe<K extends Kind> {
  readonly desired: Desired;
  readonly live: Kinds[K] | undefined;
  readonly summary?: string;
  readonly body: (options: CallOptions) => object | Promise<object>;
  readonly fixes: (live: Kinds[K]) => readonly Fix[];
}

/** Creates the resource if it is missing, and mends it if it has drifted. */
export function provision<K extends Kind>(project: Project, kind: K, recipe: Recipe<K>): Provision<Kinds[K]> {
  const { desired, live, summary, body, fixes } = recipe;
  const id = stepId(kind, desired);
  if (live) return { id, steps: mending(project, kind, { desired, live, fixes }), get: () => Promise.resolve(live) };
  const { name, labels } = desired;
  const get = once(async (options) => project.create(kind, { name, labels, ...(await body(options)) }, options));
  return { id, steps: [{ change: changeOf('create', kind, desired, { summary }), run: get }], get };
}

export function mending<K extends Kind>(
  project: Project,
  kind: K,
  { desired, live, fixes, id }: Pick<Recipe<K>, 'desired' | 'fixes'> & { live: Kinds[K]; id?: string },
): Step[] {
  const fields = fieldsOf(fixes(live));
  if (fields.length === 0) return [];
  const update = changeOf('update', kind, desired, { fields, id: id ?? stepId(kind, desired) });
  return [{ change: update, run: (options) => project.mend(kind, live, fixes, options) }];
}

export function fieldsOf(fixes: readonly Fix[]): Fix['fields'] {
  return fixes.flatMap(({ fields }) => fields);
}

export function deletion(project: Project, kind: Kind, live: Resource, details: Partial<Change> = {}): Step {
  return {
    change: changeOf('delete', kind, live, { id: `delete ${stepId(kind, live)}`, ...details }),
    run: (options) => project.remove(kind, live, options),
  };
}
