// Only a try shows whether a cloud has room. What finds none is an obstacle for the rest of the run, which goes on.
import { TaloskitError, UnfinishedError, runSteps } from '@taloskit/core';
import type { CallOptions, Change, Step } from '@taloskit/core';
import { uniqBy } from 'es-toolkit/array/uniqBy';
import { changeOf, type Intent } from './intent.js';
import type { Plan } from './plan.js';

function isShortage(error: unknown): error is TaloskitError {
  return error instanceof TaloskitError && (error.code === 'quota' || error.soldOut || isShortage(error.cause));
}

/** After a failure in a later phase there is nothing left that an obstacle would not hold. */
const mayBeSkipped = ({ phase }: Intent) => phase === 'provision' || phase === 'repair';

export class Shortages {
  /** By change id. */
  readonly #failures = new Map<string, { change: Change; error: TaloskitError }>();
  readonly #unfinished: Change[] = [];

  /** Runs a round's steps. Throws only if one fails for another reason than a shortage. */
  async run(round: readonly Intent[], steps: readonly Step[], options: CallOptions): Promise<void> {
    const skippable = new Set(round.filter(mayBeSkipped).map((intent) => changeOf(intent).id));
    const otherFailures: unknown[] = [];
    const watched = ({ change, ...step }: Step): Step => ({
      ...step,
      change,
      run: (call) =>
        step.run(call).catch((error: unknown) => {
          if (skippable.has(change.id) && isShortage(error)) this.#failures.set(change.id, { change, error });
          else otherFailures.push(error);
          throw error;
        }),
    });
    try {
      await runSteps(steps.map(watched), options);
    } catch (error) {
      if (!(error instanceof UnfinishedError) || otherFailures.length > 0 || options.signal?.aborted) throw error;
      this.#unfinished.push(...error.unfinished);
    }
  }

  /** The plan, with an obstacle on each intent that has failed so. */
  mark(plan: Plan): Plan {
    const intents = plan.intents.map((intent) => {
      const { error } = this.#failures.get(changeOf(intent).id) ?? {};
      return error ? { ...intent, obstacle: { reason: error.message, hint: error.hint ?? '' } } : intent;
    });
    return { ...plan, intents, obstacles: intents.flatMap(({ obstacle }) => obstacle ?? []) };
  }

  throwIfAny(): void {
    if (this.#failures.size === 0) return;
    const unfinished = uniqBy(this.#unfinished, ({ id }) => id);
    throw new UnfinishedError([...this.#failures.values()], unfinished);
  }
}
