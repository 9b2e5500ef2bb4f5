import { TaloskitError, retry, type CallOptions } from '@taloskit/core';
import { observeEtcd } from './etcd.js';
import type { Fleet } from './fleet.js';
import type { SnapshotKeeper } from './snapshots.js';

/** A snapshot from a healthy member, with its hash checked. */
export function etcdSnapshot(fleet: Fleet, options: CallOptions = {}): Promise<Buffer> {
  return retry(async () => {
    const member = (await observeEtcd(fleet, options)).find(({ fault }) => fault === undefined);
    if (!member) throw new TaloskitError('No etcd member is healthy.', { code: 'unavailable', transient: true });
    return fleet.talos(member).etcdSnapshot(options);
  }, options);
}

export function snapshotKeeperOf({ snapshots }: Pick<Fleet, 'snapshots'>): SnapshotKeeper {
  if (snapshots) return snapshots;
  throw new TaloskitError('A control plane is removed, upgraded or restored only with an etcd snapshot kept.', {
    code: 'refused',
    hint: 'Pass `snapshots`, such as `snapshotFolder({ path })`.',
  });
}

export async function keepSnapshot(fleet: Fleet, reason: string, options: CallOptions): Promise<Buffer> {
  const keeper = snapshotKeeperOf(fleet);
  const snapshot = await etcdSnapshot(fleet, options);
  options.onProgress?.({ type: 'notice', message: `Saved an etcd snapshot: ${await keeper.keep(snapshot, reason)}` });
  return snapshot;
}
