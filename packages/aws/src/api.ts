import { pause, retry, withDeadline, type CallOptions, type RetryOptions } from '@taloskit/core';
import pLimit from 'p-limit';
import { translateError, unreadableAnswer } from './errors.js';
import type { Request } from './requests.js';
import type { Transport } from './sdk.js';

/** Enough for an observation's lists to go out together. */
const CONCURRENT_REQUESTS = 10;

/** EC2's token buckets, which are per account, region and action. A little slower, since requests bunch on the way. */
function bucketOf(action: string): { burst: number; refillMs: number } {
  if (action === 'RunInstances' || action === 'StartInstances') return { burst: 5, refillMs: 525 };
  return action.startsWith('Describe') ? { burst: 100, refillMs: 55 } : { burst: 50, refillMs: 210 };
}

/** One region's API: paced, limited in concurrency and time, with our own errors. */
export class Api {
  readonly region: string;
  readonly #transport: Transport;
  readonly #timeoutMs: number;
  readonly #limit = pLimit(CONCURRENT_REQUESTS);
  /** By action: when its bucket will be full again. */
  readonly #refilledAt = new Map<string, number>();

  constructor(region: string, transport: Transport, requestTimeoutMs = 30_000) {
    this.region = region;
    this.#transport = transport;
    this.#timeoutMs = requestTimeoutMs;
  }

  /** One attempt. */
  async send<Output>(request: Request<Output>, options: CallOptions): Promise<Output> {
    await this.#pace(request.action, options);
    return this.#limit(() => this.#sendNow(request, options));
  }

  /** For requests that are safe to repeat. */
  call<Output>(request: Request<Output>, options: RetryOptions): Promise<Output> {
    return retry(() => this.send(request, options), options);
  }

  /** The items under `key`, from all pages. */
  async list<Output extends { NextToken?: string; NextMarker?: string }, Key extends keyof Output>(
    request: Request<Output>,
    key: Key,
    options: CallOptions,
  ): Promise<NonNullable<Output[Key]>> {
    const pages: unknown[] = [];
    let next: string | undefined;
    do {
      const input = next ? { ...request.input, [request.service === 'ec2' ? 'NextToken' : 'Marker']: next } : undefined;
      const page = await this.call({ ...request, input: input ?? request.input }, options);
      pages.push(page[key] ?? []);
      next = page.NextToken ?? page.NextMarker;
    } while (next);
    return pages.flat() as NonNullable<Output[Key]>;
  }

  async #pace(action: string, options: CallOptions): Promise<void> {
    const { burst, refillMs } = bucketOf(action);
    const { timeScale = 1 } = options;
    const now = performance.now();
    const refilledAt = Math.max(now, this.#refilledAt.get(action) ?? now) + refillMs * timeScale;
    this.#refilledAt.set(action, refilledAt);
    const waitMs = (refilledAt - now) / timeScale - burst * refillMs;
    if (waitMs > 0) await pause(waitMs, options);
  }

  async #sendNow<Output>(request: Request<Output>, options: CallOptions): Promise<Output> {
    options.onProgress?.({ type: 'debug', message: `AWS ${this.region}: ${request.action}` });
    const fail = (error: unknown) => translateError(error, request, this.region);
    const send = (signal: AbortSignal) =>
      this.#transport(this.region, request, signal).catch((error: unknown) => Promise.reject(fail(error)));
    const output = await withDeadline(send, { ...options, ms: this.#timeoutMs, lateError: () => fail('timed out') });
    // The SDK reads a proxy's empty or foreign page as an answer with no fields, which would pass for "nothing exists".
    if (request.action.startsWith('Describe') && Object.keys(output).length === 1 && !output.$metadata.requestId) {
      throw unreadableAnswer(request, this.region, output.$metadata.httpStatusCode ?? 200);
    }
    return output as Output;
  }
}
