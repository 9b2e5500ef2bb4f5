import { isRecord } from './collections.js';
import { nearestName, throwProblems, type Problem } from './errors.js';
import type { CallOptions } from './progress.js';
import type { Rehearsal } from './rehearsal.js';
import type { TalosImage } from './topology.js';

type KeyOf<T> = T extends unknown ? keyof T : never;
type ValueOf<T, Key> = T extends unknown ? (Key extends keyof T ? T[Key] : never) : never;
type Inner<T> = T extends readonly (infer Item)[] ? Item : Extract<T, object>;
type InnerKeys<T> = string extends keyof T ? EachValue<T> : number extends keyof T ? EachValue<T> : OptionKeys<T>;
type EachValue<T> = { readonly '*': OptionKeys<T[keyof T]> };

/**
 * Every key of `T`, so the list fails to compile when an option is added. In place of `true`, an option's own keys
 * have it checked too, or each of its items; `{ '*': keys }` does so for each value of a map.
 */
export type OptionKeys<T> = { readonly [Key in KeyOf<T>]: true | InnerKeys<Inner<ValueOf<T, Key>>> };

interface KeyTree {
  readonly [key: string]: true | KeyTree | undefined;
}

/** Scripts pass what `rehearsalOf` gives, whole, wherever call options go. */
export const CALL_KEYS: OptionKeys<CallOptions & Rehearsal> = {
  signal: true,
  onProgress: true,
  timeScale: true,
  dial: true,
  id: true,
};

/** Scripts give one `talos` to the clouds and to `talosConfig`. */
export const TALOS_KEYS: OptionKeys<TalosImage & { contract?: string }> = {
  version: true,
  extensions: true,
  kernelArgs: true,
  contract: true,
};

/** Throws for options that `subject` would ignore, which JavaScript lets through. An undefined one asks for nothing. */
export function checkOptions<T extends object>(
  subject: string,
  options: T | undefined,
  keys: OptionKeys<NoInfer<T>>,
): void {
  const isObject = options === undefined || isRecord(options);
  const problems = isObject ? unknownIn(options, keys, []) : [{ path: 'options', message: 'is no object' }];
  throwProblems(`The call of ${subject}`, problems);
}

export function unknownKeyMessage(key: string, known: readonly string[]): string {
  const nearest = nearestName(key, known);
  return `is not a known key; ${nearest ? `did you mean "${nearest}"?` : `use one of ${known.join(', ')}`}`;
}

function unknownIn(value: unknown, keys: KeyTree, at: readonly string[]): Problem[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => unknownIn(item, keys, [...at, String(index)]));
  return Object.entries(isRecord(value) ? value : {}).flatMap(([key, inner]) => {
    const known = Object.hasOwn(keys, key) ? keys[key] : keys['*'];
    if (known === true || inner === undefined) return [];
    const path = [...at, key];
    if (known) return unknownIn(inner, known, path);
    return { path: path.join('.'), message: unknownKeyMessage(key, Object.keys(keys)) };
  });
}
