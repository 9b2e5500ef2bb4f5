import type { Observation } from './clouds.js';
import type { CallOptions } from './progress.js';
import { revised } from './record-rules.js';
import type { BootstrapRecord, ClusterRecord } from './record.js';

/** Holds a run's cluster record, and writes each change to every cloud. */
export class RecordKeeper {
  #record: ClusterRecord;
  readonly #clouds: Observation['clouds'];

  constructor({ clouds }: Observation, record: ClusterRecord) {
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

  get bootstrapRecord(): BootstrapRecord {
    return {
      read: () => Promise.resolve(this.#record.bootstrap),
      write: (bootstrap, options) => this.update({ bootstrap }, options),
    };
  }
}
