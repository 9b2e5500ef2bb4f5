import type { Role } from '@taloskit/core';
import type { Intent } from '@taloskit/engine';
import { chunk } from 'es-toolkit/array/chunk';
import { partition } from 'es-toolkit/array/partition';
import type { NodeRef } from '../fleet.js';
import type { PlanContext } from './context.js';
import type { Work } from './work.js';

/** An intent that has yet to be put in a phase. */
export type Draft = Omit<Intent<Work>, 'phase'>;

export function onNode({ name, zone }: NodeRef, kind: string, details: Omit<Draft, 'ref'>): Draft {
  return { ref: { kind, name }, zone, server: name, ...details };
}

/** Control planes one at a time, then workers in batches. Within each, broken nodes go first. */
export function rollout({ targets, nodes, workerBatch, faultOf }: PlanContext, drafts: readonly Draft[]): Draft[][] {
  const ofRole = (role: Role) => {
    const own = drafts.filter(({ ref }) => nodes.get(ref.name)?.role === role);
    return partition(own, ({ ref }) => faultOf(nodes.get(ref.name) as NodeRef) !== undefined).flat();
  };
  const size = workerBatch ?? Math.ceil(targets.filter(({ role }) => role === 'worker').length / 10);
  return [...chunk(ofRole('control-plane'), 1), ...chunk(ofRole('worker'), Math.max(size, 1))];
}
