import type { CallOptions } from '@taloskit/core';

type Read<T> = (options: CallOptions) => Promise<T>;

/** Shares one result among all callers. A failure is not kept. */
export function cached<T>(read: Read<T>): Read<T> & { forget(): void } {
  let result: Promise<T> | undefined;
  const forget = () => (result = undefined);
  const shared: Read<T> = (options) =>
    (result ??= read(options).catch((error: unknown) => {
      forget();
      throw error;
    }));
  return Object.assign(shared, { forget });
}
