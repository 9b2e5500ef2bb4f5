import type { CallOptions, CloudTopology } from '@taloskit/core';
import type { Catalogue } from './catalogue.js';
import type { Site } from './recipe.js';
import type { Zone } from './zone.js';

/** Its subnets' or, before they exist, the one that the spec asks for, or else the account's nth for zone n. */
export async function availabilityZoneOf({ home, live }: Site, catalogue: Catalogue, options: CallOptions) {
  const known = live.ofKind('subnet')[0]?.details.AvailabilityZone ?? home.availabilityZone;
  if (known !== undefined) return known;
  const names = await catalogue.availabilityZones(options);
  return names[(home.pool.zone.id - 1) % names.length] ?? '';
}

/** For configs that are rendered offline. Only the account can tell which availability zones it has. */
export function standInTopology({ location, availabilityZone = `${location}a` }: Zone): CloudTopology {
  return { region: location, zone: availabilityZone };
}
