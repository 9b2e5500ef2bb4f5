// A server's successor is made while the old one still runs: stopped, in no network, and under a name of its own.
import { createHash } from 'node:crypto';
import { LABELS, type Named, type ServerSpec } from '@taloskit/cloud-kit';
import type { Labels } from '@taloskit/core';
import { MADE_FROM, SUCCEEDS, SUCCESSOR_ROLE } from './desired.js';
import type { Live, LiveOf, Site } from './inventory.js';

/** By its address, since the server's own name may be as long as a name can be. */
export function successorName({ labels, zone, address }: ServerSpec): string {
  return `${labels[LABELS.cluster] ?? ''}-${zone}-next-${address.replace(/.*\./, '')}`;
}

/** With a role of its own, no balancer sends to it and no planner takes it for a node. */
export function successorIdentity(spec: ServerSpec, userData: string): Named {
  const madeFrom = createHash('sha256')
    .update(`${spec.image ?? ''} ${userData}`)
    .digest('hex')
    .slice(0, 32);
  const labels = { ...spec.labels, [LABELS.role]: SUCCESSOR_ROLE, [SUCCEEDS]: spec.name, [MADE_FROM]: madeFrom };
  return { name: successorName(spec), labels };
}

export function isMadeAs({ labels }: Named, wanted: Labels): boolean {
  return labels[MADE_FROM] === wanted[MADE_FROM];
}

/** The one in hand, if it is of the type and in the place that the spec asks for. */
export function successorOf({ live }: Site, spec: ServerSpec): LiveOf<'servers'> | undefined {
  const found = live.find('server', successorName(spec));
  if (!found || !isSuccessor(found) || found.labels[SUCCEEDS] !== spec.name) return undefined;
  const { server_type: type, location } = found.details;
  return location.name === spec.location && type.name === (spec.type ?? type.name) ? found : undefined;
}

export function isSuccessor(item: Live): boolean {
  return item.kind === 'server' && item.role === SUCCESSOR_ROLE && item.details.status !== 'deleting';
}
