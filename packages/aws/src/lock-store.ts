import { ownerLabels } from '@taloskit/cloud-kit';
import { TaloskitError, retry, type CallOptions } from '@taloskit/core';
import type { LockStore } from '@taloskit/engine';
import type { Api } from './api.js';
import { hasServiceCode, mayPassLater, unlessMissing } from './errors.js';
import { ec2, filters } from './requests.js';
import { fromPairs, tagged, toPairs } from './resources.js';

/** A launch template is free, needs no VPC, has a unique name, and is deleted by an id that is never reused. */
export function lockStore(api: Api, cluster: string): LockStore {
  const LaunchTemplateName = `taloskit-lock-${cluster}`;

  async function find(options: CallOptions) {
    const request = ec2('DescribeLaunchTemplates', { LaunchTemplateNames: [LaunchTemplateName] });
    const [lock] = (await api.call(request, options).catch(unlessMissing))?.LaunchTemplates ?? [];
    return lock?.LaunchTemplateId ? { id: lock.LaunchTemplateId, labels: fromPairs(lock.Tags) } : undefined;
  }

  /** The read that confirmed our creation, which also answers the read that follows it. */
  let confirmed: Awaited<ReturnType<typeof find>>;

  function confirm(id: string | undefined, options: CallOptions) {
    const hint = 'Run the same command again.';
    const unseen = new TaloskitError(`${api.region} does not list the lock that it made.`, { code: 'timeout', hint });
    const attempt = async () => {
      const lock = await find(options);
      if (!lock || lock.id !== id) throw unseen;
      return lock;
    };
    return retry(attempt, { ...options, when: (error) => error === unseen });
  }

  return {
    async read(options) {
      const own = confirmed;
      confirmed = undefined;
      const lock = own ?? (await find(options));
      if (own || !lock) return lock;
      // moto lists a template with its first tags, which would make a renewed lock look abandoned.
      const tags = await api.list(
        ec2('DescribeTags', { Filters: filters({ 'resource-id': lock.id }) }),
        'Tags',
        options,
      );
      return { id: lock.id, labels: { ...lock.labels, ...fromPairs(tags) } };
    },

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
        confirmed = await confirm(LaunchTemplate?.LaunchTemplateId, options);
        return true;
      } catch (error) {
        if (hasServiceCode(error, /\.AlreadyExists$/)) return false;
        throw error;
      }
    },

    async renew(id, labels, options) {
      confirmed = undefined;
      if ((await find(options))?.id !== id) return false;
      const request = ec2('CreateTags', { Resources: [id], Tags: toPairs(labels) });
      return !!(await api.call(request, { ...options, attempts: 3, when: mayPassLater }).catch(unlessMissing));
    },

    async remove(id, options) {
      confirmed = undefined;
      await api.call(ec2('DeleteLaunchTemplate', { LaunchTemplateId: id }), options).catch(unlessMissing);
    },
  };
}
