import { LABELS, RETIRING, TaloskitError, type CallOptions, type Server } from '@taloskit/core';
import type { Catalogue } from './catalogue.js';
import { mend } from './converge.js';
import { isOutOfCapacity } from './errors.js';
import type { Region } from './region.js';
import { remove } from './removal.js';
import { ec2 } from './requests.js';
import { isEnding, toPairs, type ResourceOf } from './resources.js';
import { running, stateOf } from './servers.js';
import { capacityError } from './steps.js';
import { fixIf, type Goal } from './wanted.js';

/** By id and ownership tags, so that neither a successor of the same name nor a stranger's server is touched. */
async function current(region: Region, { id, name }: Server, options: CallOptions) {
  return (await region.look({ kind: 'server', name }, options)).find((item) => item.id === id);
}

export async function retireServer(region: Region, server: Server, options: CallOptions): Promise<void> {
  const live = await current(region, server, options);
  if (!live || isEnding(live)) return;
  const request = ec2('CreateTags', { Resources: [live.id], Tags: toPairs(RETIRING) });
  const goal: Goal<'server'> = { ...live, fixes: ({ tags }) => fixIf(!(LABELS.retiring in tags), 'mark it', request) };
  await mend(region, { goal, live }, options);
}

export async function deleteServer(region: Region, server: Server, options: CallOptions): Promise<void> {
  const live = await current(region, server, options);
  if (live && live.details.State?.Name !== 'terminated') await remove(region, live, options);
}

export async function resizeServer(
  { region, catalogue }: { region: Region; catalogue: Catalogue },
  { server, type }: { server: Server; type: string },
  options: CallOptions,
): Promise<void> {
  const runAs = async (type: string) => {
    const live = await current(region, server, options);
    if (live) return mend(region, { goal: runningAs(server.name, type), live }, options);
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
    throw await capacityError(error, { catalogue, type, availabilityZone }, options);
  }
}

function runningAs(name: string, type: string): Goal<'server'> {
  const start = running(name);
  const hasType = ({ details }: ResourceOf<'server'>) => details.InstanceType === type;
  return {
    ...start,
    fixes: (live) => {
      if (hasType(live)) return start.fixes(live);
      const retype = ec2('ModifyInstanceAttribute', { InstanceId: live.id, InstanceType: { Value: type } });
      return [
        ...fixIf(stateOf(live) === 'running', 'stop it', ec2('StopInstances', { InstanceIds: [live.id] })),
        ...fixIf(stateOf(live) === 'stopped', `make it a ${type}`, retype),
      ];
    },
  };
}
