import { setTimeout as sleep } from 'node:timers/promises';
import { TaloskitError, isTransient, messageOf } from './errors.js';
import type { CallOptions } from './progress.js';

const SHORTEST_PAUSE_MS = 20;

export function abortedError(signal?: AbortSignal): TaloskitError {
  const reason: unknown = signal?.reason;
  return reason instanceof TaloskitError ? reason : new TaloskitError('Interrupted.', { code: 'aborted' });
}

/** Aborts when any of the given signals does. */
export function anySignal(...signals: (AbortSignal | undefined)[]): AbortSignal {
  return AbortSignal.any(signals.filter((signal) => signal !== undefined));
}

export function throwIfAborted({ signal }: CallOptions): void {
  if (signal?.aborted) throw abortedError(signal);
}

/** Gives the call a signal that also aborts after `ms`. Unlike a client's own limit, it covers a reply that trickles in. */
export async function withDeadline<T>(
  call: (signal: AbortSignal) => Promise<T>,
  { ms, lateError, ...options }: CallOptions & { readonly ms: number; readonly lateError: () => Error },
): Promise<T> {
  throwIfAborted(options);
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), ms);
  try {
    return await call(anySignal(deadline.signal, options.signal));
  } catch (error) {
    throwIfAborted(options);
    throw deadline.signal.aborted ? lateError() : error;
  } finally {
    clearTimeout(timer);
  }
}

export async function pause(ms: number, { signal, timeScale = 1 }: CallOptions): Promise<void> {
  await sleep(Math.max(ms * timeScale, SHORTEST_PAUSE_MS), undefined, { signal }).catch(() => {
    throw abortedError(signal);
  });
}

export interface RetryOptions extends CallOptions {
  /** Default: 9, about three minutes of pauses. */
  readonly attempts?: number;
  /** Default: the error is a transient `TaloskitError`. */
  readonly when?: (error: unknown) => boolean;
}

/** Pauses double from 1 s to 60 s, with jitter. */
export async function retry<T>(call: (attempt: number) => Promise<T>, options: RetryOptions = {}): Promise<T> {
  const { attempts = 9, when = isTransient, onProgress } = options;
  for (let attempt = 1; ; attempt++) {
    throwIfAborted(options);
    try {
      return await call(attempt);
    } catch (error) {
      throwIfAborted(options);
      if (attempt >= attempts || !when(error)) throw error;
      onProgress?.({ type: 'debug', message: `Attempt ${attempt} of ${attempts} failed: ${messageOf(error)}` });
      await pause(Math.min(1000 * 2 ** (attempt - 1), 60_000) * (0.75 + Math.random() / 4), options);
    }
  }
}

/** What a probe of `waitFor` returns while the wait goes on. */
export class NotYet {
  readonly reason: string;

  constructor(reason: string) {
    this.reason = reason;
  }
}

export interface WaitOptions extends CallOptions {
  readonly timeoutMs: number;
  /** Default: 2000. */
  readonly intervalMs?: number;
  /** The next step if time runs out. */
  readonly hint: string;
}

/** Polls until the probe gives a value. A transient error counts as "not yet"; any other ends the wait. */
export async function waitFor<T>(what: string, probe: () => Promise<T | NotYet>, options: WaitOptions): Promise<T> {
  const { timeoutMs, intervalMs = 2000, hint, onProgress } = options;
  const deadline = Date.now() + timeoutMs;
  let reported: string | undefined;
  for (;;) {
    throwIfAborted(options);
    const result = await probe().catch((error: unknown) => {
      if (isTransient(error)) return new NotYet(messageOf(error));
      throw error;
    });
    if (!(result instanceof NotYet)) return result;
    if (Date.now() >= deadline) {
      const message = `Gave up after ${formatDuration(timeoutMs)} waiting for ${what}: ${result.reason}`;
      throw new TaloskitError(message, { code: 'timeout', hint });
    }
    if (result.reason !== reported) onProgress?.({ type: 'waiting', message: `${what}: ${result.reason}` });
    reported = result.reason;
    await pause(intervalMs, options);
  }
}

export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  return `${Math.floor(seconds / 60)}m${seconds % 60 === 0 ? '' : `${seconds % 60}s`}`;
}
