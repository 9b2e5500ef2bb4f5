import type { CallOptions } from '@taloskit/core';

export type Effect<T> = (options: CallOptions) => Promise<T>;

/** Shares one result among all callers. A failure is not kept. */
export function once<T>(effect: Effect<T>): Effect<T> & { forget(): void } {
  let result: Promise<T> | undefined;
  const forget = () => (result = undefined);
  const shared: Effect<T> = (options) =>
    (result ??= effect(options).catch((error: unknown) => {
      forget();
      throw error;
    }));
  return Object.assign(shared, { forget });
}
