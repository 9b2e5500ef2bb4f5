import { LABELS, type Named, type Wanted } from '@taloskit/cloud-kit';
import type { CallOptions } from '@taloskit/core';
import { removeDnsRecord } from './dns.js';
import { releaseFixes, type Fix } from './drift.js';
import { BUILDER_ROLE } from './image-builder.js';
import { liveOf, type Live, type LiveOf, type Site } from './inventory.js';
import type { Project } from './project.js';
import { KIND_WORDS, type Kind, type Kinds } from './wire.js';

interface Recipe<K extends Kind> extends Named, Pick<Wanted, 'summary' | 'label' | 'dependsOn' | 'obstacle'> {
  /** Of the request that creates it, besides the name and labels. */
  body(): object;
  /** Default: that one request. */
  send?(body: Named, options: CallOptions): Promise<Kinds[K]>;
  diff?(live: Kinds[K]): readonly Fix[];
  /** For what one request cannot make whole: its state after that request, from which `diff` does the rest. */
  onceMade?(made: Kinds[K]): Kinds[K];
}

/** Gives a recipe the means to act. */
export function wanted<K extends Kind>(
  project: Project,
  { live }: Site,
  path: K,
  recipe: Recipe<K>,
): Wanted<LiveOf<K>, Fix> {
  const { name, labels } = recipe;
  const fixesFor = (details: Kinds[K]) => recipe.diff?.(details) ?? [];
  return {
    ...recipe,
    kind: KIND_WORDS[path],
    zone: labels[LABELS.zone],
    live: live.find(KIND_WORDS[path], name) as LiveOf<K> | undefined,
    diff: ({ details }) => fixesFor(details),
    update: (found, diff, options) => project.update(path, found.details, (it) => diff(liveOf(path, it)), options),
    async create(options) {
      const body = { name, labels, ...recipe.body() };
      const made = await (recipe.send?.(body, options) ?? project.create(path, body, options));
      live.add(liveOf(path, made) as Live);
      if (recipe.onceMade) await project.applyFixes(path, recipe.onceMade(made), fixesFor, options);
    },
  };
}

/** Succeeds if it is already gone. */
export async function remove(project: Project, resource: Live, options: CallOptions): Promise<void> {
  if (resource.kind === 'DNS record') return removeDnsRecord(project, resource, options);
  const { path, details, role } = resource;
  // A snapshot that is still being taken is finished first.
  if (path === 'servers' && role === BUILDER_ROLE) await project.settled(path, details, options);
  const firewall = path === 'firewalls' && (await project.settled(path, details, options));
  // If releasing fails, as it can for a server that has just gone, the deletion says whether that matters.
  if (firewall) await project.applyFixes('firewalls', firewall, releaseFixes, options).catch(() => undefined);
  await project.remove(path, details, options);
}
