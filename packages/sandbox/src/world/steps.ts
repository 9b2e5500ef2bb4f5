import type { Clock } from '../clock.js';

/** The least simulated time in which something could have happened, or undefined while it has not. */
export type Chain = number | undefined;

/** When the last of these happened. */
export function all(...chains: Chain[]): Chain {
  return chains.includes(undefined) ? undefined : Math.max(...(chains as number[]));
}

export function when(condition: unknown, chain: Chain): Chain {
  return condition ? chain : undefined;
}

interface Step {
  readonly key: string;
  readonly cancel: () => void;
  finished?: { readonly chain: number; readonly at: Date };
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
  hold(name: string, needs: Chain, seconds: number, key = ''): Chain {
    if (needs === undefined || this.#steps.get(name)?.key !== key) this.forget(name);
    if (needs !== undefined && !this.#steps.has(name)) {
      const cancel = this.#clock.after(seconds, () => {
        step.finished = { chain: needs + seconds, at: new Date() };
        this.revision++;
        this.#onFinished();
      });
      const step: Step = { key, cancel };
      this.#steps.set(name, step);
    }
    return this.chain(name);
  }

  /** A step that stays done. */
  once(name: string, needs: Chain, seconds: number, key = ''): Chain {
    const step = this.#steps.get(name);
    return step?.finished && step.key === key ? step.finished.chain : this.hold(name, needs, seconds, key);
  }

  chain(name: string): Chain {
    return this.#steps.get(name)?.finished?.chain;
  }

  done(name: string): boolean {
    return this.chain(name) !== undefined;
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
