// A call to a dead node does not fail, it hangs. So silence is judged here, once for all reads.
import { TaloskitError, anySignal, callOptions, isTransient, retry, throwIfAborted } from '@taloskit/core';
import type { CallOptions } from '@taloskit/core';

export interface AskOptions extends CallOptions {
  /**
   * Give a silent node 4 seconds, not 30. That is for showing what is there: nothing may be deleted, wiped or taken
   * down because of what a brief look found. Default: false.
   */
  readonly brief?: boolean;
}

/** Time is counted in ticks, so that it stands still while this process is too busy to listen. */
const TICK_MS = 250;
const BRIEF_TICKS = 16;
const PATIENT_TICKS = 120;
/** The client sends a repeat another way, and the earlier calls may still answer. */
const REPEAT_AT_TICKS = [5, 10, 40, 80];

/** For reads whose failure means "down": enough tries that a bad network is not taken for a dead node. */
export function retryRead<T>(call: () => Promise<T>, options: CallOptions): Promise<T> {
  return retry(call, { ...callOptions(options), attempts: 5, timeScale: (options.timeScale ?? 1) / 4 });
}

type Read<T> = (options: CallOptions) => Promise<T>;

/** Reads that are made together. While answers keep coming, the rest are taken to be in the queue and not silent. */
export class Poll {
  readonly #options: AskOptions;
  #answers = 0;

  constructor(options: AskOptions) {
    this.#options = options;
  }

  /** Rejects with the read's last failure, or a transient error that tells of silence. */
  async ask<T>(read: Read<T>): Promise<T> {
    const ended = new AbortController();
    const call = { ...callOptions(this.#options), signal: anySignal(ended.signal, this.#options.signal) };
    let timer: NodeJS.Timeout | undefined;
    let failure: Error | undefined;
    const readOnce = () =>
      read(call).catch((error: unknown) => {
        if (isTransient(error)) failure = error as Error;
        throw error;
      });
    try {
      const answer = await new Promise<T>((resolve, reject) => {
        let [running, ticks, quietTicks, heard] = [0, 0, 0, this.#answers];
        const start = () => {
          running++;
          retryRead(readOnce, call).then(resolve, (error: unknown) => --running === 0 && reject(error));
        };
        start();
        timer = setInterval(() => {
          if (heard === this.#answers && REPEAT_AT_TICKS.includes(++quietTicks)) start();
          heard = this.#answers;
          const isOver = ++ticks >= PATIENT_TICKS || (this.#options.brief && quietTicks >= BRIEF_TICKS);
          if (isOver) reject(failure ?? silence());
        }, TICK_MS);
      });
      this.#answers++;
      return answer;
    } catch (error) {
      throwIfAborted(this.#options);
      throw error;
    } finally {
      clearInterval(timer);
      ended.abort();
    }
  }
}

export const ask = <T>(read: Read<T>, options: AskOptions): Promise<T> => new Poll(options).ask(read);

function silence(): TaloskitError {
  return new TaloskitError('it is silent', { code: 'unavailable', transient: true });
}
