import type { Change } from './changes.js';
import type { CloudDriver, CloudPlan, DestroyOptions, Server } from './cloud-contract.js';
import type { CallOptions } from './progress.js';
import type { BootstrapRecord } from './record.js';
import type { ClusterConfigs, Platforms } from './topology.js';

export interface CloudResult extends CloudPlan {
  readonly servers: readonly Server[];
  /** For `talosApply`. */
  readonly bootstrapRecord: BootstrapRecord;
}

export interface Cloud {
  readonly driver: CloudDriver;
  reserve(options?: CallOptions): Promise<Platforms>;
  plan(configs: ClusterConfigs, options?: CallOptions): Promise<CloudPlan>;
  apply(configs: ClusterConfigs, options?: CallOptions): Promise<CloudResult>;
  destroy(options?: DestroyOptions): Promise<{ changes: readonly Change[]; leftovers: readonly string[] }>;
}

export function createCloud(driver: CloudDriver): Cloud {
  return { driver } as Cloud;
}
