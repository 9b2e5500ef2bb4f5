import { draw } from './random.js';
import type { Call, Fault } from './traffic.js';

const FAULTS: readonly Fault[] = [
  'throttle',
  'server-error',
  'html',
  'reset',
  'hang',
  'conflict',
  'failed-action',
  'lost-reply',
];

export interface WeatherOptions {
  readonly seed: number;
  /** The share of calls that fail, from 0 to 1. */
  readonly rate: number;
  /** Default: every kind. */
  readonly faults?: readonly Fault[];
}

/** An interceptor for `Traffic`. With one seed, the nth call of an operation on a target always fares the same. */
export function weather({ seed, rate, faults = FAULTS }: WeatherOptions): (call: Call) => Fault | undefined {
  const counts = new Map<string, number>();
  return ({ service, operation, target = '' }) => {
    const key = `${service} ${operation} ${target}`;
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    const value = draw(seed, `${key} ${count}`);
    return value < rate ? faults[Math.floor((value / rate) * faults.length)] : undefined;
  };
}
