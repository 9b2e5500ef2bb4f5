import { anySignal, TaloskitError, type CallOptions } from '@taloskit/core';

export interface RemoteOptions {
  /** For each attempt. Default: 30 seconds. */
  readonly requestTimeoutMs?: number;
}

export function attemptSignal({ requestTimeoutMs = 30_000 }: RemoteOptions, { signal }: CallOptions): AbortSignal {
  return anySignal(AbortSignal.timeout(requestTimeoutMs), signal);
}

/** Carries no cause: a client's own error can hold the token, or part of the bundle. */
export function unreachableError(location: string, signal: AbortSignal, systemCode?: string): TaloskitError {
  const reason = signal.aborted ? 'no answer in time' : (systemCode ?? 'no usable answer');
  return new TaloskitError(`Cannot reach ${location}: ${reason}.`, {
    code: 'unreachable',
    hint: "Check the network, the store's address and its certificate, then run again.",
    transient: true,
  });
}
