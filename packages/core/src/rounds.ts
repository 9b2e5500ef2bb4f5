import { describeChange, type Change } from './changes.js';
import { TaloskitError } from './errors.js';
import { abridge, runSteps, type Step } from './graph.js';
import type { CallOptions } from './progress.js';

/** Some drift shows only once other work is done, so a change may rightly come up again; but not this often. */
const MOST_REPEATS = 3;

/** Plans and runs, again and again, until nothing is left. Returns what was changed. */
export async function runRounds(next: () => Promise<readonly Step[]>, options: CallOptions): Promise<Change[]> {
  const done = new Map<string, { change: Change; times: number }>();
  for (let steps = await next(); steps.length > 0; steps = await next()) {
    const changes = steps.map(({ change }) => change);
    const stuck = changes.filter(({ id }) => done.get(id)?.times === MOST_REPEATS);
    if (stuck.length > 0) {
      throw new TaloskitError(
        `Done ${MOST_REPEATS} times, yet still needed: ${abridge(stuck.map(describeChange)).join(', ')}.`,
        {
          code: 'conflict',
          hint: 'Something else keeps undoing it. Stop that, or make the spec agree with it.',
        },
      );
    }
    await runSteps(steps, options);
    for (const change of changes) done.set(change.id, { change, times: (done.get(change.id)?.times ?? 0) + 1 });
  }
  return [...done.values()].map(({ change }) => change).filter(({ action }) => action !== 'check');
}
