import type { Clock } from '../clock.js';

/**
 * The earliest simulated time at which something could have happened, given a client with no delay of its own.
 * Undefined while it has not happened. The critical path is computed from these.
 */
export type Earliest = number | undefined;

/** When the last of these happened. */
export function all(...times: Earliest[]): Earliest {
  return times.includes(undefined) ? undefined : Math.max(...(times as number[]));
}

/** The time, but only while the condition holds. */
export function when(condition: unknown, earliest: Earliest): Earliest {
  return condition ? earliest : undefined;
}

interface Step {
  readonly key: string;
  readonly cancel: () => void;
  finished?: { readonly earliest: number; readonly at: Date };
}

/**
 * Timed steps that start when what they need is there. The owner declares them all again whenever anything changes,
 * so nothing polls. A step starts over when its key changes.
 */
export class Steps {
  /** Rises whenever a step finishes or is undone. */
  revision = 0;
  readonly #steps = new Map<string, Step>();
  readonly #clock: Clock;
  readonly #onFinished: () => void;

  constructor(clock: Clock, onFinished: () => void) {
    this.#clock = clock;
    this.#onFinished = onFinished;
  }

  /** A state that lasts only as long as what it needs. */
  hold(name: string, needs: Earliest, seconds: number, key = ''): Earliest {
    if (needs === undefined || this.#steps.get(name)?.key !== key) this.forget(name);
    if (needs !== undefined && !this.#steps.has(name)) {
      const cancel = this.#clock.after(seconds, () => {
        step.finished = { earliest: needs + seconds, at: new Date() };
        this.revision++;
        this.#onFinished();
      });
      const step: Step = { key, cancel };
      this.#steps.set(name, step);
    }
    return this.earliest(name);
  }

  /** A step that stays done. */
  once(name: string, needs: Earliest, seconds: number, key = ''): Earliest {
    const step = this.#steps.get(name);
    return step?.finished && step.key === key ? step.finished.earliest : this.hold(name, needs, seconds, key);
  }

  earliest(name: string): Earliest {
    return this.#steps.get(name)?.finished?.earliest;
  }

  done(name: string): boolean {
    return this.earliest(name) !== undefined;
  }

  finishedAt(name: string): Date | undefined {
    return this.#steps.get(name)?.finished?.at;
  }

  forget(name: string): void {
    if (this.done(name)) this.revision++;
    this.#steps.get(name)?.cancel();
    this.#steps.delete(name);
  }

  stop(): void {
    for (const name of this.#steps.keys()) this.forget(name);
  }
}
