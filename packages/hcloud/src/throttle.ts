import { formatDuration, pause, throwIfAborted, type CallOptions } from '@taloskit/core';
import pLimit from 'p-limit';
import type { Reply } from './transport.js';

const CONCURRENCY = 8;
const HOUR_MS = 3_600_000;
/** Left unspent, for the lock's heartbeat and the project's other clients. */
const RESERVE = 20;
const WORTH_MENTIONING_MS = 30_000;

/** Keeps requests few at a time, and within one of Hetzner's allowances, as their replies' headers report it. */
export class Throttle {
  readonly #slots = pLimit(CONCURRENCY);
  readonly #subject: string;
  #limit: number;
  #allowance: number;
  #countedAt = performance.now();
  #inFlight = 0;
  #expected = 0;
  #warned = false;

  constructor(subject: string, limit: number) {
    this.#subject = subject;
    this.#limit = this.#allowance = limit;
  }

  /** Notes that about so many requests may follow. Says how long they will take, if the allowance slows them. */
  expect(requests: number): string | undefined {
    this.#expected = requests;
    this.#warned = false;
    return this.#forecast(requests);
  }

  queued(send: () => Promise<Reply>, options: CallOptions): Promise<Reply> {
    return this.#slots(async () => {
      throwIfAborted(options);
      while (this.#refill(options) < this.#reserve + 1) {
        this.#warn(options);
        await pause(HOUR_MS / this.#limit, options);
      }
      return this.atOnce(send);
    });
  }

  async atOnce(send: () => Promise<Reply>): Promise<Reply> {
    this.#allowance--;
    this.#expected--;
    this.#inFlight++;
    const reply = await send().finally(() => this.#inFlight--);
    if (reply.allowance) {
      this.#limit = reply.allowance.limit;
      this.#allowance = reply.allowance.remaining - this.#inFlight;
      this.#countedAt = performance.now();
    }
    return reply;
  }

  get #reserve(): number {
    return Math.min(RESERVE, this.#limit / 10);
  }

  #refill({ timeScale = 1 }: CallOptions): number {
    const now = performance.now();
    const gained = ((now - this.#countedAt) / timeScale / HOUR_MS) * this.#limit;
    this.#countedAt = now;
    return (this.#allowance = Math.min(this.#limit, this.#allowance + gained));
  }

  #forecast(requests: number): string | undefined {
    const ms = ((requests + this.#reserve - this.#allowance) / this.#limit) * HOUR_MS;
    if (ms < WORTH_MENTIONING_MS) return undefined;
    const left = Math.max(0, Math.floor(this.#allowance));
    return (
      `Hetzner's ${this.#subject} has ${left} of ${this.#limit} requests left, and about ${requests} are needed. ` +
      `Paced to its refill, they take about ${formatDuration(ms)}.`
    );
  }

  #warn({ onProgress }: CallOptions): void {
    if (this.#warned || !onProgress) return;
    const message = this.#forecast(Math.max(this.#expected, this.#slots.activeCount + this.#slots.pendingCount));
    if (!message) return;
    this.#warned = true;
    onProgress({ type: 'notice', message });
  }
}
