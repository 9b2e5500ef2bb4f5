import type { CallOptions } from '@taloskit/core';
import { describeConfig } from '@taloskit/talos-config';
import type { NodeRef } from '../fleet.js';
import { waitForNode } from '../readiness.js';
import { waitOrRejoin } from '../rejoin.js';
import type { PlanContext } from './context.js';

/** No plan lists the wipe of a learner that gave up, so it is made only where it can cost no pod its files. */
export function waitForControlPlane(context: PlanContext, node: NodeRef, options: CallOptions): Promise<void> {
  const { fleet, hosting, targets, allowDataLoss, disruptive } = context;
  const server = hosting?.servers.find(({ name }) => name === node.name);
  const takesPods = targets.some(({ name, config }) => name === node.name && describeConfig(config.reveal()).takesPods);
  return disruptive === false || (server && takesPods && !allowDataLoss)
    ? waitForNode(fleet, node, options)
    : waitOrRejoin(fleet, { node, server, control: hosting?.control, allowDataLoss }, options);
}
