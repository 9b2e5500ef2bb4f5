import { NotYet, waitFor, type CallOptions } from '@taloskit/core';
import { firstControlPlane, startEtcd } from './bootstrap.js';
import { probeEtcdData, waitForVoter } from './etcd.js';
import { nodeWait, type Fleet, type NodeRef } from './fleet.js';
import { throughReboot } from './restart.js';
import { snapshotKeeperOf } from './snapshots.js';

/** Wipes whatever etcd data the control planes still hold, and starts etcd from a snapshot. */
export async function restoreEtcd(fleet: Fleet, snapshot: Buffer, options: CallOptions = {}): Promise<void> {
  const keeper = snapshotKeeperOf(fleet);
  await keeper.setAwaitingRestore(snapshot);
  const holdsData = async (node: NodeRef) => {
    const probe = async () => {
      const found = await probeEtcdData(fleet, node, options);
      return found.data === 'unknown' ? new NotYet(found.reason) : found.data === 'present';
    };
    const hint =
      'Every control plane must answer. Run `taloskit etcd restore` again, which replaces those that do not.';
    return waitFor(node.name, probe, nodeWait(fleet, options, hint));
  };

  // Nothing is wiped until every control plane has answered.
  const holders = await Promise.all(fleet.controlPlanes.map(holdsData));
  await Promise.all(
    fleet.controlPlanes
      .filter((_, index) => holders[index])
      .map((node) => {
        const wipe = () => fleet.talos(node).reset({ graceful: false, reboot: true, wipe: ['EPHEMERAL'] }, options);
        return throughReboot(fleet, node, wipe, options);
      }),
  );
  const allEmpty = async () => {
    const index = (await Promise.all(fleet.controlPlanes.map(holdsData))).indexOf(true);
    return index < 0 ? undefined : new NotYet(`${fleet.controlPlanes[index]?.name ?? ''} still holds data`);
  };
  const hint = 'If etcd has a partition of its own, wipe it, then run `taloskit etcd restore` again.';
  await waitFor('empty control planes', allEmpty, nodeWait(fleet, options, hint));

  const first = firstControlPlane(fleet);
  await startEtcd(fleet, first, {
    ...options,
    prepareRecovery: () => fleet.talos(first).etcdRecover(snapshot, options),
  });
  await waitForVoter(fleet, first, options);
  await keeper.setAwaitingRestore(undefined);
}
