import type { Clock } from '../clock.js';

const HOUR_SECONDS = 3600;

/** A bucket of requests that fills in one simulated hour. */
export class RateLimit {
  readonly limit: number;
  readonly #clock: Clock;
  readonly #perSecond: number;
  /** The simulated time at which the bucket is full. */
  #fullAt = 0;

  constructor(clock: Clock, limit: number) {
    this.limit = limit;
    this.#clock = clock;
    this.#perSecond = limit / HOUR_SECONDS;
  }

  get remaining(): number {
    return this.limit - this.#secondsToFill * this.#perSecond;
  }

  set remaining(requests: number) {
    this.#fullAt = this.#clock.now() + (this.limit - requests) / this.#perSecond;
  }

  take(): boolean {
    if (this.remaining < 1) return false;
    this.#fullAt = Math.max(this.#fullAt, this.#clock.now()) + 1 / this.#perSecond;
    return true;
  }

  headers(): Record<string, number> {
    return {
      'RateLimit-Limit': this.limit,
      'RateLimit-Remaining': Math.floor(this.remaining),
      'RateLimit-Reset': Math.ceil(Date.now() / 1000 + this.#secondsToFill * this.#clock.timeScale),
    };
  }

  get #secondsToFill(): number {
    return Math.max(0, this.#fullAt - this.#clock.now());
  }
}

/** Paths with `/actions` draw on one bucket, and all others on another. */
export type RateLimits = Readonly<Record<'actions' | 'others', RateLimit>>;
