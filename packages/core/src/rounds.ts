import { describeChange, type Change } from './changes.js';
import { TaloskitError } from './errors.js';
import { abridge, changesOf, runSteps, type Step } from './graph.js';
import type { CallOptions } from './progress.js';

/** Some drift shows only once other work is done, so a change may rightly come up again; but not this often. */
const MOST_REPEATS = 3;
const MOST_ROUNDS = 25;

/** Plans and runs, again and again, until nothing is left. Returns what was changed. */
export async function runRounds(next: () => Promise<readonly Step[]>, options: CallOptions): Promise<Change[]> {
  const done: Step[] = [];
  const times = new Map<string, number>();
  for (let round = 1, steps = await next(); steps.length > 0; round++, steps = await next()) {
    const stuck = changesOf(steps).filter(({ id }) => times.get(id) === MOST_REPEATS);
    if (stuck.length > 0 || round > MOST_ROUNDS) {
      const names = abridge((stuck.length > 0 ? stuck : steps.map(({ change }) => change)).map(describeChange));
      throw new TaloskitError(`Done again and again, yet still needed: ${names.join(', ')}.`, {
        code: 'conflict',
        hint: 'Something else keeps undoing it. Stop that, or make the spec agree with it.',
      });
    }
    await runSteps(steps, options);
    done.push(...steps);
    for (const { id } of changesOf(steps)) times.set(id, (times.get(id) ?? 0) + 1);
  }
  return changesOf(done);
}
