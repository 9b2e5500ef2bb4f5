import { MASK, TaloskitError, withDeadline, type CallOptions } from '@taloskit/core';

export interface RemoteOptions {
  /** For each attempt. Default: 30 seconds. */
  readonly requestTimeoutMs?: number;
}

/** One attempt at a request to `location`, within the store's time limit. */
export function withRequestTimeout<T>(
  location: string,
  request: (signal: AbortSignal) => Promise<T>,
  { requestTimeoutMs: ms = 30_000, signal }: RemoteOptions & CallOptions,
): Promise<T> {
  return withDeadline(request, { ms, signal, lateError: () => unreachableError(location, 'no answer in time') });
}

/** Carries no cause: a client's own error can hold the token, or part of the bundle. */
export function unreachableError(location: string, reason = 'no usable answer'): TaloskitError {
  return new TaloskitError(`Cannot reach ${location}: ${reason}.`, {
    code: 'unreachable',
    hint: "Check the network, the store's address and its certificate, then run again.",
    transient: true,
  });
}

/** A service, or a proxy before it, may quote the request. A bundle's text starts with its `cluster` section. */
export function withoutBundle(text: string): string {
  return text.replace(/cluster:(\s|\\n)+id:.*|[\w+/=]{40,}/gs, MASK).slice(0, 500);
}
