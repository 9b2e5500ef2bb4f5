// Keeps nodes from being deleted for a mere change of label or slot.
import { groupBy, throwProblems, type Problem } from '@taloskit/core';
import type { Objection, ServerOperation } from '@taloskit/engine';
import { LABELS } from './labels.js';
import type { CloudState, Network } from './networks.js';
import type { Resource } from './resources.js';

export function lostLabelObjections({ action }: ServerOperation, { name, isUnlabelled }: Resource): Objection[] {
  if (action !== 'delete' || !isUnlabelled) return [];
  const hint = 'Apply a spec that has it, which puts its labels back, or delete it by hand.';
  return [{ reason: `The server ${name} has lost its labels, and nothing is deleted without them.`, hint }];
}

/** Implied first slots lie this far apart. A smaller gap is of nodes that are missing or were removed. */
const LEAST_MOVE = 10;

/** A spec does not tell where a pool was before the edit, so only the servers show that it would be renumbered. */
export function refuseMovedPools({ provider, networks }: CloudState): void {
  throwProblems(`The set-up of ${provider}`, networks.flatMap(movedPools));
}

function movedPools({ zones, live }: Network): Problem[] {
  const workers = live.ofKind('server').filter(({ role }) => role === 'worker');
  const livePools = groupBy(workers, ({ zone, labels }) => `${zone}.workers.${labels[LABELS.pool]}`);
  return zones.flatMap(({ pool: { zone, nodes, impliedSlots = {} } }) =>
    Object.entries(impliedSlots).flatMap(([name, firstSlot]) => {
      const path = `${zone.name}.workers.${name}`;
      const wanted = nodes.filter(({ pool }) => pool === name).map(({ slot }) => slot);
      const slots = (livePools.get(path) ?? []).flatMap((it) => it.name.match(/(?<=-worker-)\d+$/) ?? []).map(Number);
      const lowest = Math.min(...slots);
      const hasMoved = lowest < firstSlot || lowest >= Math.min(...wanted) + LEAST_MOVE;
      if (wanted.length === 0 || !hasMoved || slots.every((slot) => wanted.includes(slot))) return [];
      const message = `has nodes from slot ${lowest} on, but would now start at ${firstSlot}`;
      return [{ path, message: `${message}; set firstSlot: ${lowest} on it, so that they stay` }];
    }),
  );
}
