// A dead host refuses nothing, so ways to a node are tried side by side, and not each until its time is up.
import { abortedError } from '@taloskit/core';
import { isFailure, type Failure } from './transport.js';

/** What takes longer may be on a dead way, so others are tried beside it. It is not given up. */
export const STALLED_AFTER_MS = 1000;

/** If none succeeds, the failure of the one that was started first. */
export function firstSuccess<T extends object>(tries: readonly Promise<T | Failure>[]): Promise<T | Failure> {
  return new Promise((resolve, reject) => {
    for (const each of tries) each.then((outcome) => isFailure(outcome) || resolve(outcome), reject);
    Promise.all(tries).then(([first]) => resolve(first as T | Failure), reject);
  });
}

export function settlesWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false);
    const settled = () => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/** Stops waiting, but leaves the work running for the other calls that share it. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(abortedError(signal));
    signal?.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}
