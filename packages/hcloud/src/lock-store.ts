import { ownerLabels } from '@taloskit/cloud-kit';
import type { CallOptions, Labels } from '@taloskit/core';
import type { LockStore } from '@taloskit/engine';
import type { Project } from './project.js';
import { hasServiceCode, withRetries } from './refusals.js';
import type { Request } from './transport.js';

/** An empty placement group: free, unique by name, and made and deleted at once. */
export function lockStore(project: Project): LockStore {
  const { api, cluster } = project;
  const name = `${cluster}-lock`;
  const labelled = (labels: Labels) => ({ ...labels, ...ownerLabels({ cluster, role: 'lock' }) });
  /** False if Hetzner answers with the `expected` refusal. */
  const send = (request: Request, expected: string, options: CallOptions) => {
    const attempt = () =>
      api.send({ ...request, about: `the lock ${name}` }, { ...options, urgent: true }).then(
        () => true,
        (error: unknown) => {
          if (hasServiceCode(error, expected)) return false;
          throw error;
        },
      );
    return withRetries(attempt, options);
  };

  return {
    create(labels, options) {
      const body = { name, type: 'spread', labels: labelled(labels) };
      return send({ method: 'POST', path: '/placement_groups', body }, 'uniqueness_error', options);
    },
    async read(options) {
      const group = await project.named('placement_groups', name, { ...options, urgent: true });
      return group && { id: String(group.id), labels: group.labels };
    },
    renew(id, labels, options) {
      const body = { labels: labelled(labels) };
      return send({ method: 'PUT', path: `/placement_groups/${id}`, body }, 'not_found', options);
    },
    async remove(id, options) {
      await send({ method: 'DELETE', path: `/placement_groups/${id}` }, 'not_found', options);
    },
  };
}
