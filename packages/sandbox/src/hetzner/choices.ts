// Balancers and firewalls both choose servers by id or by label selector.
import * as z from 'zod';
import { parseSelector } from './labels.js';
import type { Choice, Server } from './model.js';

export const choice = z
  .discriminatedUnion('type', [
    z.object({ type: z.literal('server'), server: z.object({ id: z.int() }) }),
    z.object({
      type: z.literal('label_selector'),
      label_selector: z.object({ selector: z.string().min(1).max(1000) }),
    }),
  ])
  .transform((given): Choice => {
    return given.type === 'server' ? given : { ...given, test: parseSelector(given.label_selector.selector) };
  });

export function chooses(chosen: Choice, server: Server): boolean {
  return chosen.type === 'server' ? chosen.server.id === server.id : chosen.test(server.labels);
}

const keyOf = (chosen: Choice) => (chosen.type === 'server' ? chosen.server.id : chosen.label_selector.selector);

export const isSameChoice = (a: Choice, b: Choice) => keyOf(a) === keyOf(b);
