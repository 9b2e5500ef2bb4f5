import { createInterface } from 'node:readline';
import { describeChange, type Change } from 'taloskit/core';

/** Shows a plan and asks. Anything but "yes", or the end of the input, declines it. */
export async function confirm(plan: { changes: readonly Change[]; notices?: readonly string[] }): Promise<boolean> {
  for (const change of plan.changes) console.error(describeChange(change), ...(change.impact ?? []));
  for (const notice of plan.notices ?? []) console.error(notice);
  console.error('Type "yes" to go ahead:');
  const terminal = createInterface({ input: process.stdin });
  const answer = await terminal[Symbol.asyncIterator]().next();
  terminal.close();
  return answer.value === 'yes';
}
