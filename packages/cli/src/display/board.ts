import { describeChange, formatDuration, type ProgressEvent } from '@taloskit/core';
import { byZoneName, zoneOf } from './plan.js';
import { printable } from './text.js';

export type StepEvent = Exclude<ProgressEvent, { type: 'notice' | 'debug' }>;

export interface ZoneRow {
  readonly zone: string;
  readonly state: 'working' | 'done' | 'failed';
  /** Such as "3/12". Empty if nothing was scheduled. */
  readonly count: string;
  readonly time: string;
  /** The latest news of its running steps. */
  readonly doing: string;
}

interface Tally {
  total: number;
  finished: number;
  failed: number;
  endedAt: number;
  /** By step, the latest news last. */
  readonly running: Map<string | undefined, string>;
}

/** Sums up a run's events as one row for each zone. */
export class Board {
  readonly #startedAt = Date.now();
  readonly #zones = new Map<string, Tally>();

  record(event: StepEvent): void {
    if (event.type === 'scheduled') {
      // A wait that belongs to no step has no end of its own.
      this.#zones.get(zoneOf())?.running.delete(undefined);
      for (const change of event.changes) this.#tally(zoneOf(change)).total++;
      return;
    }
    const tally = this.#tally(zoneOf(event.change));
    const id = event.change?.id;
    tally.running.delete(id);
    if (event.type === 'waiting') tally.running.set(id, `waiting for ${event.message}`);
    else if (event.type === 'started') tally.running.set(id, describeChange(event.change));
    else {
      tally[event.type]++;
      tally.endedAt = Date.now();
    }
  }

  rows(): ZoneRow[] {
    return [...this.#zones].sort(byZoneName).map(([zone, { total, finished, failed, endedAt, running }]) => {
      const state = running.size > 0 ? 'working' : failed > 0 ? 'failed' : finished === total ? 'done' : 'working';
      return {
        zone,
        state,
        count: total > 0 ? `${finished}/${total}` : '',
        time: formatDuration((state === 'working' ? Date.now() : endedAt) - this.#startedAt),
        doing: printable([...running.values()].at(-1) ?? '').replaceAll('\n', ' '),
      };
    });
  }

  #tally(zone: string): Tally {
    const tally = this.#zones.get(zone) ?? { total: 0, finished: 0, failed: 0, endedAt: 0, running: new Map() };
    this.#zones.set(zone, tally);
    return tally;
  }
}
