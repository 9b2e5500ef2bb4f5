import { NotYet, hasCode, pause, waitFor, type CallOptions } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import type { Api } from './api.js';
import { Catalogue } from './catalogue.js';
import { listOwned } from './listing.js';
import type { Kind, ResourceOf } from './resources.js';

/** Lets writes that began together share their first read. */
const GATHER_MS = 200;
const POLL_MS: Partial<Record<Kind, number>> = { server: 4000, 'load balancer': 3000 };
const DEFAULT_POLL_MS = 1000;

interface Subject<K extends Kind> {
  readonly kind: K;
  readonly name: string;
  /** Its existence is enough: a balancer's listeners and a group's targets may be left out. */
  readonly brief?: boolean;
}

interface Poll {
  readonly subjects: Subject<Kind>[];
  readonly result: Promise<ResourceOf<Kind>[]>;
}

/** A cluster's resources in one region. However many writes wait on a kind, they share one poll. */
export class Region {
  readonly api: Api;
  readonly cluster: string;
  readonly catalogue: Catalogue;
  readonly #timeoutMs: number;
  readonly #nextPoll = new Map<Kind, Poll>();
  readonly #lastPoll = new Map<Kind, { startedAt: number; ended: Promise<unknown> }>();

  constructor(api: Api, cluster: string, actionTimeoutMs = 600_000) {
    this.api = api;
    this.cluster = cluster;
    this.catalogue = new Catalogue(api);
    this.#timeoutMs = actionTimeoutMs;
  }

  /** The resources of this name, by a read that starts after the call. */
  async read<K extends Kind>(subject: Subject<K>, options: CallOptions): Promise<ResourceOf<K>[]> {
    const poll = this.#nextPoll.get(subject.kind) ?? this.#schedule(subject.kind, options);
    poll.subjects.push(subject);
    try {
      return (await poll.result).filter(({ name }) => name === subject.name) as ResourceOf<K>[];
    } catch (error) {
      // A poll runs under the signal of whoever asked first.
      if (hasCode(error, 'aborted', 'locked') && !options.signal?.aborted) return this.read(subject, options);
      throw error;
    }
  }

  watch<K extends Kind, T>(
    subject: Subject<K>,
    outcomeOf: (found: ResourceOf<K>[]) => T | NotYet,
    options: CallOptions,
  ): Promise<T> {
    const probe = async () => outcomeOf(await this.read(subject, options));
    return this.waitFor(subject, probe, { ...options, intervalMs: 0 });
  }

  waitFor<T>(
    { kind, name }: { kind: string; name: string },
    probe: () => Promise<T | NotYet>,
    options: CallOptions & { intervalMs: number },
  ): Promise<T> {
    return waitFor(`${kind} ${name}`, probe, {
      ...options,
      timeoutMs: this.#timeoutMs,
      hint: `Look at it in the AWS console for ${this.api.region}, then run the same command again.`,
    });
  }

  #schedule(kind: Kind, options: CallOptions): Poll {
    const subjects: Subject<Kind>[] = [];
    const last = this.#lastPoll.get(kind);
    const read = async () => {
      await last?.ended;
      const elapsedMs = (performance.now() - (last?.startedAt ?? -Infinity)) / (options.timeScale ?? 1);
      const waitMs = Math.max(GATHER_MS, (POLL_MS[kind] ?? DEFAULT_POLL_MS) - elapsedMs);
      await pause(waitMs, options).finally(() => this.#nextPoll.delete(kind));
      const names = uniq(subjects.map(({ name }) => name));
      const listed = listOwned(this, { kind, names, brief: subjects.every(({ brief }) => brief) }, options);
      this.#lastPoll.set(kind, { startedAt: performance.now(), ended: Promise.allSettled([listed]) });
      return listed;
    };
    const poll = { subjects, result: read() };
    this.#nextPoll.set(kind, poll);
    return poll;
  }
}
