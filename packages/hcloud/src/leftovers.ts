// What a destroy, or the clean-up of a zone, must leave though it looks like ours.
import type { Teardown } from '@taloskit/cloud-kit';
import type { CallOptions } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import type { Listed, Live } from './inventory.js';
import { identityOf, isAttached, linksOf, listUnclaimed } from './lost-labels.js';
import type { Project } from './project.js';

const BILLED = ['servers', 'load_balancers', 'primary_ips'] as const;

/** `zones` are those that go, whether or not any of the `resources` still names them. */
export async function planUnlabelled(
  project: Project,
  { resources, zones: named = [] }: { resources: readonly Live[]; zones?: readonly string[] },
  options: CallOptions,
): Promise<Teardown<Live>> {
  const known = resources.filter((item): item is Listed => item.kind !== 'DNS record');
  const zones = uniq([...named, ...known.flatMap(({ zone }) => zone ?? [])]);
  const links = linksOf(known);
  const staysWithoutHolder = (item: Listed) => item.path === 'primary_ips' && !item.details.auto_delete;
  const looksOurs = (item: Listed) =>
    identityOf(project.cluster, zones, item) !== undefined || (staysWithoutHolder(item) && isAttached(item, links));
  const billed = (await Promise.all(BILLED.map((kind) => listUnclaimed(project, kind, options)))).flat();
  const left = billed.filter(looksOurs);
  const free = known.filter(({ path, isUnlabelled }) => isUnlabelled && !BILLED.some((kind) => kind === path));
  const inUse = linksOf(left);
  const kept = known.filter((item) => item.path === 'primary_ips' && !item.isUnlabelled && isAttached(item, inUse));
  const subject = ({ kind, name, id }: Listed) => `The ${kind} ${name} (id ${id})`;
  const lacks = `looks like the cluster's but lacks the label ${project.selector}`;
  return {
    kept,
    leftovers: [
      ...left.map((item) => `${subject(item)} ${lacks}, so it is kept, and still billed.`),
      ...kept.map((item) => `${subject(item)} is held by what is kept, so it is kept too, and still billed.`),
      ...free.map((item) => `${subject(item)} ${lacks}, so it is kept.`),
    ],
  };
}
