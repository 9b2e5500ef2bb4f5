import type { Problem } from '@taloskit/core';
import { setting, type Config } from '../documents/config.js';
import { weakMemoize, type Value } from '../fields/value.js';

export interface Finding extends Problem {
  /** A warning: the config can be used. */
  readonly notice?: boolean;
  /** Another path to blame if no patch touches `path`. */
  readonly related?: string;
}

export interface CheckContext {
  /** The Talos 1.x release that the node runs, if known. */
  readonly minor: number | undefined;
  /** The config before any patch, if we made it. */
  readonly start?: Config;
  /** Kinds and paths whose rules a newer Talos may have relaxed. */
  readonly allowUnknown?: readonly string[];
}

export type Check = (config: Config, context: CheckContext) => readonly Finding[];

export function findingIf(condition: unknown, path: string, message: string, more?: Partial<Finding>): Finding[] {
  return condition ? [{ path, message, ...more }] : [];
}

/** A check of one document, mapping or list, which runs once however many nodes share it. */
export function checkAt(path: string, check: (value: Value, path: string) => readonly Finding[]) {
  const checkOnce = weakMemoize((value: object & Value) => check(value, path));
  return (config: Config): readonly Finding[] => {
    const value = config.get(path)?.body ?? setting(config, path);
    return typeof value === 'object' && value !== null ? checkOnce(value) : [];
  };
}

export function duplicates<T>(items: readonly T[]): T[] {
  const seen = new Set<T>();
  return items.filter((item) => seen.has(item) || !seen.add(item));
}
