// A learner that Talos has given up on blocks every other join, and only losing its data makes it try again.
import { TaloskitError, retry, type CallOptions } from '@taloskit/core';
import { isMemberAt, listMembers, type EtcdMember } from './etcd.js';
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
  const checkProtection = async () => server && control && refuseIfProtected(control, server, options);
  await checkProtection();
  await (allowDataLoss ? drain : drainForWipe)(fleet, node, options);
  if (await isLearner(fleet, node, options)) {
    options.onProgress?.({ type: 'notice', message: `${node.name} gave up joining etcd, so it is wiped to try anew.` });
    // A drain can take minutes, and a reset that did not arrive is sent again later.
    const reset = async () => {
      await checkProtection();
      if (!(await isLearner(fleet, node, options))) throw noLearnerError(node);
      await fleet.talos(node).reset({ graceful: false, reboot: true, wipe: ['EPHEMERAL'] }, options);
    };
    await throughReboot(fleet, node, reset, options);
  }
  await waitForNode(fleet, node, options);
  await uncordon(fleet, node, options);
}

function noLearnerError({ name }: NodeRef): TaloskitError {
  const hint = 'Run the same command again.';
  return new TaloskitError(`${name} is no longer a learner in etcd, so it was not wiped.`, { code: 'conflict', hint });
}

/** The wait for a node shows as no change, so the plan tells what it may lead to. */
export function learnerNotices(fleet: Fleet, members: readonly EtcdMember[] = []): string[] {
  return fleet.controlPlanes
    .filter((node) => members.some((member) => member.isLearner && isMemberAt(member, node)))
    .map(
      ({ name }) =>
        `${name} is a learner in etcd. If Talos gives up having it promoted, an apply drains it and wipes its EPHEMERAL partition; if it takes pods, only with --allow-data-loss.`,
    );
}

/** On the voters' word. */
async function isLearner(fleet: Fleet, node: NodeRef, options: CallOptions): Promise<boolean> {
  const members = await retry(() => listMembers(fleet, options), options);
  return members.some((member) => isMemberAt(member, node) && member.isLearner);
}
