import { ownerLabels, retry, TaloskitError, type CallOptions, type LockStore } from '@taloskit/core';
import { mayPassLater, type Api } from './api.js';
import { hasServiceCode, isNotFound } from './errors.js';
import { ec2 } from './requests.js';
import { fromPairs, tagged, toPairs } from './resources.js';

/** A launch template is free, needs no VPC, has a unique name, and is deleted by an id that is never reused. */
export function lockStore(api: Api, cluster: string): LockStore {
  const LaunchTemplateName = `taloskit-lock-${cluster}`;

  async function read(options: CallOptions) {
    const request = ec2('DescribeLaunchTemplates', { LaunchTemplateNames: [LaunchTemplateName] });
    const [lock] = (await unlessGone(api.call(request, options)))?.LaunchTemplates ?? [];
    return lock?.LaunchTemplateId === undefined
      ? undefined
      : { id: lock.LaunchTemplateId, labels: fromPairs(lock.Tags) };
  }

  async function awaitRead(isDone: (id: string | undefined) => boolean, options: CallOptions) {
    const stale = new TaloskitError(`Reads in ${api.region} do not show the change to the cluster's lock.`, {
      code: 'timeout',
      hint: 'Run the same command again.',
    });
    const attempt = async () => {
      if (!isDone((await read(options))?.id)) throw stale;
    };
    await retry(attempt, { ...options, when: (error) => error === stale });
  }

  return {
    read,

    async create(labels, options) {
      const request = ec2('CreateLaunchTemplate', {
        LaunchTemplateName,
        // Never launched, but a template may not be empty.
        LaunchTemplateData: { Monitoring: { Enabled: false } },
        TagSpecifications: tagged({ ...ownerLabels({ cluster, role: 'lock' }), ...labels }, 'launch-template'),
      });
      try {
        const { LaunchTemplate } = await api.call(request, options);
        // Reads that show this lock also show all that the previous holder did, even if it was killed.
        await awaitRead((id) => id === LaunchTemplate?.LaunchTemplateId, options);
        return true;
      } catch (error) {
        if (hasServiceCode(error, /\.AlreadyExists$/)) return false;
        throw error;
      }
    },

    async renew(id, labels, options) {
      if ((await read(options))?.id !== id) return false;
      const request = ec2('CreateTags', { Resources: [id], Tags: toPairs(labels) });
      return (await unlessGone(api.call(request, { ...options, attempts: 3, when: mayPassLater }))) !== undefined;
    },

    async remove(id, options) {
      await unlessGone(api.call(ec2('DeleteLaunchTemplate', { LaunchTemplateId: id }), options));
    },
  };
}

function unlessGone<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    if (isNotFound(error)) return undefined;
    throw error;
  });
}
