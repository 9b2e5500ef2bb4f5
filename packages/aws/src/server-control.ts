import { LABELS, RETIRING } from '@taloskit/cloud-kit';
import { TaloskitError, type CallOptions } from '@taloskit/core';
import type { Server } from '@taloskit/engine';
import { isOutOfCapacity } from './errors.js';
import { fixIf, type Goal } from './recipe.js';
import { Region } from './region.js';
import { remove } from './removal.js';
import { ec2 } from './requests.js';
import { isEnding, toPairs, type ResourceOf } from './resources.js';
import { running, stateOf } from './servers.js';
import { explainShortage } from './wanted.js';
import { update } from './writes.js';

/** By id and ownership labels, so that neither a successor of the same name nor a stranger's server is touched. */
async function current(region: Region, { id, name }: Server, options: CallOptions) {
  return (await region.read({ kind: 'server', name }, options)).find((item) => item.id === id);
}

export async function retireServer(region: Region, server: Server, options: CallOptions): Promise<void> {
  const live = await current(region, server, options);
  if (!live || isEnding(live)) return;
  const request = ec2('CreateTags', { Resources: [live.id], Tags: toPairs(RETIRING) });
  const goal: Goal<'server'> = {
    ...live,
    diff: ({ labels }) => fixIf(!(LABELS.retiring in labels), 'mark it', request),
  };
  await update(region, { goal, live }, options);
}

export async function deleteServer(region: Region, server: Server, options: CallOptions): Promise<void> {
  const live = await current(region, server, options);
  if (live && live.details.State?.Name !== 'terminated') await remove(region, live, options);
}

export async function resizeServer(
  region: Region,
  { server, type }: { server: Server; type: string },
  options: CallOptions,
): Promise<void> {
  const runAs = async (type: string) => {
    const live = await current(region, server, options);
    if (live) return update(region, { goal: runningAs(server.name, type), live }, options);
    const hint = 'Run the same command again to make a new one.';
    throw new TaloskitError(`Server ${server.name} no longer exists.`, { code: 'not-found', hint });
  };
  try {
    await runAs(type);
  } catch (error) {
    if (!isOutOfCapacity(error)) throw error;
    // A node of the old size is better than one that stays down.
    await runAs(server.type);
    const availabilityZone = (await current(region, server, options))?.details.Placement?.AvailabilityZone ?? '';
    await explainShortage(region, type, availabilityZone, options)(error);
  }
}

function runningAs(name: string, type: string): Goal<'server'> {
  const start = running(name);
  const hasType = ({ details }: ResourceOf<'server'>) => details.InstanceType === type;
  return {
    ...start,
    diff: (live) => {
      if (hasType(live)) return start.diff(live);
      const retype = ec2('ModifyInstanceAttribute', { InstanceId: live.id, InstanceType: { Value: type } });
      return [
        ...fixIf(stateOf(live) === 'running', 'stop it', ec2('StopInstances', { InstanceIds: [live.id] })),
        ...fixIf(stateOf(live) === 'stopped', `make it a ${type}`, retype),
      ];
    },
  };
}
