// Balancers and firewalls both choose servers by id or by label selector.
import * as z from 'zod';
import { parseSelector } from './labels.js';
import type { ServerSelection, Server } from './model.js';

export const serverSelection = z
  .discriminatedUnion('type', [
    z.object({ type: z.literal('server'), server: z.object({ id: z.int() }) }),
    z.object({
      type: z.literal('label_selector'),
      label_selector: z.object({ selector: z.string().min(1).max(1000) }),
    }),
  ])
  .transform((given): ServerSelection => {
    return given.type === 'server' ? given : { ...given, test: parseSelector(given.label_selector.selector) };
  });

export function selects(selection: ServerSelection, server: Server): boolean {
  return selection.type === 'server' ? selection.server.id === server.id : selection.test(server.labels);
}

const keyOf = (selection: ServerSelection) =>
  selection.type === 'server' ? selection.server.id : selection.label_selector.selector;

export const isSameSelection = (a: ServerSelection, b: ServerSelection) => keyOf(a) === keyOf(b);
