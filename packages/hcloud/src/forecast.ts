import type { Intent } from '@taloskit/engine';
import { sumBy } from 'es-toolkit/math/sumBy';
import type { Api } from './api.js';

/** A server takes one request to make, two actions, and its share of the lists and the polling. */
const REQUESTS = { provision: { others: 1.1, actions: 2.2 }, other: { others: 1.1, actions: 0.1 } };

/** Tells both allowances what is coming. Says how long it will take, if one of them slows it. */
export function forecast({ throttles }: Api, intents: readonly Pick<Intent, 'phase'>[]): string | undefined {
  const notices = (['others', 'actions'] as const).flatMap((budget) => {
    const requests = sumBy(intents, ({ phase }) => REQUESTS[phase === 'provision' ? phase : 'other'][budget]);
    return throttles[budget].expect(Math.ceil(requests)) ?? [];
  });
  return notices.join(' ') || undefined;
}
