import { groupBy } from '@taloskit/core';
import type { Site } from './recipe.js';
import { typeOf } from './servers.js';

/** AWS's price list is another service, with permissions of its own, so we only say what is billed. */
export function billedItems({ name, servers, addresses, balancer }: Site): string {
  const items = [
    ...[...groupBy(servers, typeOf)].map(([type, alike]) => `${alike.length} x ${type}`),
    `${servers.length} x gp3 disk`,
    `${addresses.length} x Elastic IP`,
    ...(balancer ? ['1 x network load balancer'] : []),
  ];
  return `AWS zone ${name}: ${items.join(', ')}, and traffic`;
}
