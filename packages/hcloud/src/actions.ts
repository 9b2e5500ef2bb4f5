import { TaloskitError, abortedError, formatDuration, pause, throwIfAborted, type CallOptions } from '@taloskit/core';
import { clamp } from 'es-toolkit/math/clamp';
import type { Api } from './api.js';
import { FailedAction } from './refusals.js';
import { singular, type Action, type Kind, type Started } from './wire.js';

/** As many as Hetzner's own clients send. */
const IDS_PER_POLL = 25;
const FAST_POLL_MS = 1000;
const SLOW_POLL_MS = 3000;
const SLOWDOWN = 1.3;
/** An action is next in line after this share of its age, so that short ones do not wait behind long ones. */
const AGE_SHARE = 0.1;

interface Waiter {
  readonly action: Action;
  readonly about: string;
  readonly since: number;
  readonly options: CallOptions;
  dueAt: number;
  resolve(action: Action): void;
  reject(error: unknown): void;
}

/** Waits for every action of a driver with one poller, which slows down while nothing ends. */
export class Actions {
  readonly #api: Api;
  readonly #timeoutMs: number;
  readonly #waiters = new Set<Waiter>();
  readonly #listings = new Map<AbortSignal | undefined, Map<Kind, Promise<Action[]>>>();
  #poller: AbortController | undefined;
  #paceMs = FAST_POLL_MS;

  constructor(api: Api, timeoutMs: number) {
    this.#api = api;
    this.#timeoutMs = timeoutMs;
  }

  /** Waits for all that a write started. Throws if any of it fails. */
  async finish(started: Started, about: string, options: CallOptions): Promise<void> {
    const actions = [started.action ?? [], started.actions ?? [], started.next_actions ?? []].flat();
    // In turn, as Hetzner runs them: what follows a failed action may never end.
    for (const action of actions) {
      const ended = await this.#ended(action, about, options);
      if (ended.status === 'error') throw new FailedAction(ended, about);
    }
  }

  /** Waits, whatever the outcome, for what a lost reply or an earlier run left running on a resource. */
  async settle(kind: Kind, id: number, about: string, options: CallOptions): Promise<void> {
    if (kind === 'ssh_keys' || kind === 'placement_groups') return;
    // Attachments may be listed under the network alone.
    const kinds: Kind[] = kind === 'servers' || kind === 'load_balancers' ? [kind, 'networks'] : [kind];
    const running = (await Promise.all(kinds.map((listed) => this.#running(listed, options)))).flat();
    const own = running.filter(({ resources }) => resources.some((it) => it.id === id && it.type === singular(kind)));
    await Promise.all(own.map((action) => this.#ended(action, about, options)));
  }

  /** Callers that start together share one listing, which is sent only after the last of them has asked. */
  #running(kind: Kind, options: CallOptions): Promise<Action[]> {
    const gathering = this.#listings.get(options.signal) ?? new Map<Kind, Promise<Action[]>>();
    const listing =
      gathering.get(kind) ??
      pause(0, options)
        .finally(() => this.#listings.delete(options.signal))
        .then(() => this.#api.list('actions', { status: 'running' }, options, `/${kind}`));
    this.#listings.set(options.signal, gathering.set(kind, listing));
    return listing;
  }

  async #ended(action: Action, about: string, options: CallOptions): Promise<Action> {
    if (action.status !== 'running') return action;
    throwIfAborted(options);
    options.onProgress?.({ type: 'waiting', message: `Hetzner to ${action.command.replaceAll('_', ' ')}` });
    return new Promise((resolve, reject) => {
      const abort = () => waiter.reject(abortedError(options.signal));
      const leaving =
        <T>(end: (outcome: T) => void) =>
        (outcome: T) => {
          options.signal?.removeEventListener('abort', abort);
          this.#leave(waiter);
          end(outcome);
        };
      const since = performance.now();
      const ends = { resolve: leaving(resolve), reject: leaving(reject) };
      const waiter: Waiter = { action, about, options, since, dueAt: since, ...ends };
      options.signal?.addEventListener('abort', abort);
      this.#waiters.add(waiter);
      this.#paceMs = FAST_POLL_MS;
      if (!this.#poller) void this.#poll((this.#poller = new AbortController()).signal, options);
    });
  }

  #leave(waiter: Waiter): void {
    if (!this.#waiters.delete(waiter) || this.#waiters.size > 0) return;
    this.#poller?.abort();
    this.#poller = undefined;
  }

  /** Has a signal of its own, as it serves callers that can be interrupted separately. */
  async #poll(signal: AbortSignal, { timeScale }: CallOptions): Promise<void> {
    try {
      for (;;) {
        await pause(this.#paceMs, { signal, timeScale });
        const batch = [...this.#waiters].sort((a, b) => a.dueAt - b.dueAt).slice(0, IDS_PER_POLL);
        const options = { signal, timeScale, onProgress: batch[0]?.options.onProgress };
        const id = [...new Set(batch.map(({ action }) => action.id))];
        const answers = await this.#api.read<Action[]>('/actions', 'actions', { id }, options);
        const ended = batch.filter((waiter) => this.#update(waiter, answers)).length;
        // A poll that ends most of a full batch has paid for itself, and more are likely to be over.
        if (ended > 0) this.#paceMs = ended > IDS_PER_POLL / 2 ? 0 : FAST_POLL_MS;
        else this.#paceMs = clamp(this.#paceMs * SLOWDOWN, FAST_POLL_MS, SLOW_POLL_MS);
      }
    } catch (error) {
      if (!signal.aborted) for (const waiter of [...this.#waiters]) waiter.reject(error);
    }
  }

  /** True if the action is over. Time runs out only on an answer, so that waiting in the queue never fails one. */
  #update(waiter: Waiter, answers: readonly Action[]): boolean {
    const action = answers.find(({ id }) => id === waiter.action.id) ?? waiter.action;
    if (action.status !== 'running') {
      waiter.resolve(action);
      return true;
    }
    const now = performance.now();
    waiter.dueAt = now + (now - waiter.since) * AGE_SHARE;
    if (now - waiter.since > this.#timeoutMs) {
      const what = `Hetzner's ${action.command} of ${waiter.about} (action ${action.id})`;
      const hint = 'Look at it in the Hetzner Console, then run the same command again: it continues from here.';
      const message = `Gave up after ${formatDuration(this.#timeoutMs)} waiting for ${what}.`;
      waiter.reject(new TaloskitError(message, { code: 'timeout', hint }));
    }
    return false;
  }
}
