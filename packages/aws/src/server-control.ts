import { RETIRING } from '@taloskit/cloud-kit';
import { TaloskitError, hasCode, type CallOptions } from '@taloskit/core';
import type { Server } from '@taloskit/engine';
import { isOutOfCapacity } from './errors.js';
import { fix, tagFixes, type Goal } from './recipe.js';
import type { Region } from './region.js';
import { remove } from './removal.js';
import { ec2 } from './requests.js';
import { isEnding } from './resources.js';
import { RUNNING, stateOf } from './servers.js';
import { explainShortage } from './wanted.js';
import { update } from './writes.js';

/** By id and ownership tags, so that neither a successor of the same name nor a stranger's server is touched. */
async function current(region: Region, { id, name }: Server, options: CallOptions) {
  return (await region.read({ kind: 'server', name }, options)).find((item) => item.id === id);
}

export async function retireServer(region: Region, server: Server, options: CallOptions): Promise<void> {
  const live = await current(region, server, options);
  if (live && !isEnding(live)) await update(region, live, { diff: (it) => tagFixes(it, RETIRING, 'mark it') }, options);
}

export async function deleteServer(region: Region, server: Server, options: CallOptions): Promise<void> {
  const live = await current(region, server, options);
  if (live && live.details.State?.Name !== 'terminated') await remove(region, live, options);
}

export async function resizeServer(region: Region, server: Server, type: string, options: CallOptions): Promise<void> {
  const runAs = async (type: string) => {
    const live = await current(region, server, options);
    if (live) return update(region, live, runningAs(type), options);
    const hint = 'Run the same command again to make a new one.';
    throw new TaloskitError(`Server ${server.name} no longer exists.`, { code: 'not-found', hint });
  };
  try {
    await runAs(type);
  } catch (error) {
    if (!isOutOfCapacity(error) && !hasCode(error, 'quota')) throw error;
    // A node of the old size is better than one that stays down.
    await runAs(server.type);
    const availabilityZone = (await current(region, server, options))?.details.Placement?.AvailabilityZone ?? '';
    await explainShortage(region, type, availabilityZone, options)(error);
  }
}

function runningAs(type: string): Goal<'server'> {
  return {
    ...RUNNING,
    diff(live) {
      if (live.details.InstanceType === type) return RUNNING.diff(live);
      if (stateOf(live) === 'running') return [fix('stop it', ec2('StopInstances', { InstanceIds: [live.id] }))];
      const retype = ec2('ModifyInstanceAttribute', { InstanceId: live.id, InstanceType: { Value: type } });
      return stateOf(live) === 'stopped' ? [fix(`make it a ${type}`, retype)] : [];
    },
  };
}
