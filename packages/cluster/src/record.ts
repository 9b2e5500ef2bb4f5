import { TaloskitError, compareVersions, parseVersion, type ClusterConfigs } from '@taloskit/core';
import { recordFor, revised, type ClusterRecord, type ObservedClouds } from '@taloskit/engine';
import { supportsKubernetes } from '@taloskit/talos-config';
import type { Definition } from './definition.js';

export const regionOf = (zone: string) => zone.replace(/-\d$/, '');

/** The live record, brought up to date with what needs no node's consent. */
export function currentRecord(
  { pools, drivers }: Definition,
  { inventory, record: live }: ObservedClouds,
  configs: ClusterConfigs,
  moveEndpoint?: boolean,
): ClusterRecord {
  const record = recordFor(configs, drivers, inventory, { live, moveEndpoint });
  const zones = [...inventory.zones, ...pools.map(({ zone }) => zone)];
  const inUse = new Set(zones.map(({ name }) => regionOf(name)));
  const regions = Object.entries(record.regions).filter(([name]) => inUse.has(name));
  const hasNodes =
    record.bootstrap.state === 'done' ||
    inventory.servers.some(({ role }) => role === 'control-plane' || role === 'worker');
  return revised(record, {
    regions: Object.fromEntries(regions),
    kubernetes: hasNodes ? record.kubernetes : configs.kubernetesVersion,
    ...(!hasNodes && configs.fixedDigest && { settings: configs.fixedDigest }),
  });
}

/** For when no control plane shows its config: new servers must still not boot with other fixed settings. */
export function checkRecordedSettings({ settings }: ClusterRecord, { fixedDigest }: ClusterConfigs): void {
  if (settings === undefined || fixedDigest === undefined || settings === fixedDigest) return;
  const fields = 'pod or service range, DNS domain, cluster name, CNI or endpoint';
  throw new TaloskitError(`The patches give another ${fields} than the cluster has. These are fixed at creation.`, {
    code: 'immutable-field',
    hint: 'Set it back, and check that no patch is missing or was cut short. Once a control plane answers, a plan names it.',
  });
}

/** New nodes start at the version that the cluster runs, and are upgraded with the rest. */
export function bootVersion(
  { talosVersion }: ClusterConfigs,
  { kubernetes: recorded }: ClusterRecord,
  live: string | undefined,
): string {
  const [running, noted] = [parseVersion(live ?? recorded), parseVersion(recorded)];
  // The record follows `kubernetes.version`, while images that a patch pins may have kept the nodes behind it.
  const version = compareVersions(running, noted) > 0 || running.minor < noted.minor ? running.tag : recorded;
  if (supportsKubernetes(talosVersion, version)) return version;
  throw new TaloskitError(`Talos ${talosVersion} does not support Kubernetes ${version}, which the cluster runs.`, {
    code: 'refused',
    hint: 'Change Kubernetes in an apply of its own first.',
  });
}
