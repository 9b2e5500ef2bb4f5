import type { CallOptions } from '@taloskit/core';
import type { ObservedClouds } from './clouds.js';
import type { Phase } from './intent.js';
import type { Proposal } from './plan.js';
import { revised } from './record-rules.js';
import type { BootstrapRecord, ClusterRecord } from './record.js';

/** Holds a run's cluster record, and writes each change to every cloud. */
export class RecordKeeper {
  #record: ClusterRecord;
  readonly #clouds: ObservedClouds['clouds'];

  constructor({ clouds }: ObservedClouds, record: ClusterRecord) {
    this.#clouds = clouds;
    this.#record = record;
  }

  get record(): ClusterRecord {
    return this.#record;
  }

  async update(changes: Partial<ClusterRecord>, options: CallOptions): Promise<void> {
    const record = (this.#record = revised(this.#record, changes));
    await Promise.all(
      this.#clouds.map(({ driver, locations }) => driver.writeRecord(record, { ...options, locations })),
    );
  }

  /** An update, as a part of a plan. */
  propose(
    { cluster, ...details }: { cluster: string; phase: Phase; summary?: string },
    work: Partial<ClusterRecord>,
  ): Proposal<Partial<ClusterRecord>> {
    const ref = { kind: 'cluster record', name: cluster, qualifier: details.phase };
    return {
      intents: [{ ref, action: 'update', impact: 'none', work, ...details }],
      run: (intent, options) => this.update(intent.work, options),
    };
  }

  get bootstrapRecord(): BootstrapRecord {
    return {
      read: () => Promise.resolve(this.#record.bootstrap),
      write: (bootstrap, options) => this.update({ bootstrap }, options),
    };
  }
}
