import type { Clock } from '../clock.js';

const LIMIT = 3600;

/** A bucket of 3,600 requests that gains one every simulated second. */
export class RateLimit {
  readonly #clock: Clock;
  /** The simulated time at which the bucket is full. */
  #fullAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get remaining(): number {
    return LIMIT - Math.max(0, this.#fullAt - this.#clock.now());
  }

  set remaining(requests: number) {
    this.#fullAt = this.#clock.now() + LIMIT - requests;
  }

  take(): boolean {
    if (this.remaining < 1) return false;
    this.#fullAt = Math.max(this.#fullAt, this.#clock.now()) + 1;
    return true;
  }

  headers(): Record<string, number> {
    const { remaining } = this;
    return {
      'RateLimit-Limit': LIMIT,
      'RateLimit-Remaining': Math.floor(remaining),
      'RateLimit-Reset': Math.ceil(Date.now() / 1000 + (LIMIT - remaining) * this.#clock.timeScale),
    };
  }
}
