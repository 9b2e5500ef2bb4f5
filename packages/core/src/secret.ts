import { inspect } from 'node:util';
import { brand } from './brand.js';

export const MASK = '(secret)';

/** Holds a value that logs, JSON and `util.inspect` must never show. */
export class Secret<T = string> {
  readonly #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  reveal(): T {
    return this.#value;
  }

  toString(): string {
    return MASK;
  }

  toJSON(): string {
    return MASK;
  }

  [inspect.custom](): string {
    return MASK;
  }
}

brand(Secret, 'Secret');

export function reveal<T>(value: T | Secret<T>): T {
  return value instanceof Secret ? value.reveal() : value;
}
