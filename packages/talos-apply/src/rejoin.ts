// A learner that Talos has given up on blocks every other join, and only losing its data makes it try again.
import { retry, type CallOptions } from '@taloskit/core';
import { isMemberAt, listMembers } from './etcd.js';
import type { Fleet, NodeRef } from './fleet.js';
import { isStuckLearner } from './joining.js';
import { waitForNode } from './readiness.js';
import { drain, drainForWipe, throughReboot, uncordon } from './restart.js';
import { refuseIfProtected, type HostedNode } from './servers.js';

/** A machine with no `control` is not ours, and is wiped only with `allowDataLoss`. */
type Joining = Pick<HostedNode, 'node'> & Partial<HostedNode>;

/** As `waitForNode`, but such a learner is wiped, once. It then takes its old entry out of etcd by itself. */
export async function waitOrRejoin(fleet: Fleet, joining: Joining, options: CallOptions): Promise<void> {
  const { node, server, control, allowDataLoss } = joining;
  try {
    await waitForNode(fleet, node, options);
    return;
  } catch (error) {
    if (!isStuckLearner(error) || !(control ?? allowDataLoss)) throw error;
  }
  if (server && control) await refuseIfProtected(control, server, options);
  await (allowDataLoss ? drain : drainForWipe)(fleet, node, options);
  if (await isLearner(fleet, node, options)) {
    options.onProgress?.({ type: 'notice', message: `${node.name} gave up joining etcd, so it is wiped to try anew.` });
    const reset = () => fleet.talos(node).reset({ graceful: false, reboot: true, wipe: ['EPHEMERAL'] }, options);
    await throughReboot(fleet, node, reset, options);
  }
  await waitForNode(fleet, node, options);
  await uncordon(fleet, node, options);
}

/** On the voters' word. */
async function isLearner(fleet: Fleet, node: NodeRef, options: CallOptions): Promise<boolean> {
  const members = await retry(() => listMembers(fleet, options), options);
  return members.some((member) => isMemberAt(member, node) && member.isLearner);
}
