// Pure: how much of the project's limits a plan takes. No call shows the limits themselves.
import { groupBy } from '@taloskit/core';
import { sumBy } from 'es-toolkit/math/sumBy';
import type { Choices } from './choices.js';
import { BUILDER_ROLE } from './image-builder.js';
import type { Site, State } from './inventory.js';
import type { BootImage } from './snapshots.js';
import { isSuccessor } from './successors.js';

/** A notice, if the plan orders any server. What is dropped still counts, since it goes last. */
export function peakNotices(state: State, { orders }: Choices, images: ReadonlyMap<string, BootImage>): string[] {
  if (orders.size === 0) return [];
  const present = state.resources.filter((it) => it.kind === 'server' && it.role !== BUILDER_ROLE && !isSuccessor(it));
  const presentNames = new Set(present.map(({ name }) => name));
  const isMissing = (name: string) => !presentNames.has(name);
  const ordered = [...orders.keys()];
  const replaced = ordered.filter((name) => !isMissing(name));
  const builds = [...groupBy(ordered, (name) => images.get(name)?.build)].filter(([build]) => build !== undefined);
  // A builder is gone before the nodes that wait for its snapshot are made, so it can borrow the place of one.
  const extraBuilders = builds.filter(([, names]) => !names.some(isMissing)).length;
  const passing = Math.max(extraBuilders, Math.min(replaced.length, 1));
  const servers = present.length + ordered.filter(isMissing).length + passing;
  const addresses = sumBy([...state.networks], addressesOf) + sumBy([...state.dropped], heldAddresses) + builds.length;
  const batches = replaced.length > 1 ? ', and a server more for each further node that is replaced at once' : '';
  return [
    `On Hetzner the cluster needs up to ${servers} servers and ${addresses} primary IPs during this run${batches}. ` +
      'A new account may have only 5 servers or fewer, and no call shows that (Hetzner Console: Limits).',
  ];
}

/** The router has one. A balancer has an IPv4 address and, unasked, an IPv6 one. */
function addressesOf(site: Site): number {
  return Math.max(site.balancer ? 3 : 1, heldAddresses(site));
}

function heldAddresses({ live }: Pick<Site, 'live'>): number {
  return live.ofKind('address').length + live.ofKind('load balancer').length;
}
