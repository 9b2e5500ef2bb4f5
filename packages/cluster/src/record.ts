import { TaloskitError, change, compareVersions, parseVersion, recordFor, revised } from '@taloskit/core';
import type { ClusterConfigs, ClusterRecord, Observation, RecordKeeper, Step } from '@taloskit/core';
import { supportsKubernetes } from '@taloskit/talos-config';
import type { Definition } from './spec/definition.js';

export const RECORDED_VERSION_ID = 'recorded version';

/** The live record, brought up to date with what needs no node's consent. */
export function currentRecord(
  { spec, drivers }: Definition,
  { inventory }: Observation,
  configs: ClusterConfigs,
): ClusterRecord {
  const record = recordFor(configs, drivers, inventory);
  const liveRegions = new Set(inventory.zones.map(({ name }) => name.replace(/-\d$/, '')));
  const regions = Object.entries(record.regions).filter(
    ([name]) => Object.hasOwn(spec.regions, name) || liveRegions.has(name),
  );
  const hasNodes =
    record.bootstrap.state === 'done' ||
    inventory.servers.some(({ role }) => role === 'control-plane' || role === 'worker');
  return revised(record, {
    regions: Object.fromEntries(regions),
    kubernetes: hasNodes ? record.kubernetes : configs.kubernetesVersion,
  });
}

/** New nodes start at the version that the cluster runs, and are upgraded with the rest. */
export function bootVersion(
  { talosVersion }: Definition,
  { kubernetes: recorded }: ClusterRecord,
  live: string | undefined,
): string {
  const version =
    live !== undefined && compareVersions(parseVersion(live), parseVersion(recorded)) > 0 ? live : recorded;
  if (supportsKubernetes(talosVersion, version)) return version;
  throw new TaloskitError(`Talos ${talosVersion} does not support Kubernetes ${version}, which the cluster runs.`, {
    code: 'refused',
    hint: 'Change Kubernetes in an apply of its own first.',
  });
}

/** For when every node has reached the spec's version. */
export function recordVersionSteps({ kubernetesVersion: kubernetes, spec }: Definition, keeper: RecordKeeper): Step[] {
  if (keeper.record.kubernetes === kubernetes) return [];
  const summary = `new nodes start at Kubernetes ${kubernetes}`;
  const details = {
    id: RECORDED_VERSION_ID,
    action: 'update',
    kind: 'cluster record',
    name: spec.name,
    summary,
  } as const;
  return [{ change: change(details), run: (options) => keeper.update({ kubernetes }, options) }];
}
