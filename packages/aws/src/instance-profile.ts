import { isNode, isRetiring, type Wanted } from '@taloskit/cloud-kit';
import { NotYet, retry, type CallOptions } from '@taloskit/core';
import { serverRef } from '@taloskit/engine';
import { hasServiceCode, mayPassLater } from './errors.js';
import type { Site } from './recipe.js';
import { Region } from './region.js';
import { ec2, filters } from './requests.js';
import type { ResourceOf } from './resources.js';

/** IAM's names ignore case. */
const names = (Name: string, arn = '') => arn.toLowerCase().endsWith(`/${Name.toLowerCase()}`);

/** Gives live nodes the zone's profile. If the zone names none, one that someone else attached is not drift. */
export function wantedProfiles(region: Region, { home, live, servers }: Site): Wanted<ResourceOf<'server'>>[] {
  const profile = home.instanceProfile;
  if (profile === undefined) return [];
  return servers
    .flatMap(({ name }) => live.find('server', name) ?? [])
    .filter((server) => isNode(server) && !isRetiring(server))
    .map((server) => ({
      ...{ kind: 'server', name: server.name, qualifier: 'profile', zone: server.zone, live: server },
      dependsOn: [serverRef(server.name)],
      diff: ({ details }) =>
        names(profile, details.IamInstanceProfile?.Arn) ? [] : [{ summary: `use instance profile ${profile}` }],
      update: (_, __, options) => setProfile(region, { server, profile }, options),
    }));
}

async function setProfile(
  region: Region,
  { server, profile }: { server: ResourceOf<'server'>; profile: string },
  options: CallOptions,
): Promise<void> {
  const IamInstanceProfile = { Name: profile };
  const Filters = filters({ 'instance-id': server.id, state: ['associating', 'associated'] });
  const attempt = async () => {
    const pages = await region.api.pages(ec2('DescribeIamInstanceProfileAssociations', { Filters }), options);
    const [link] = pages.flatMap(({ IamInstanceProfileAssociations = [] }) => IamInstanceProfileAssociations);
    if (names(profile, link?.IamInstanceProfile?.Arn)) return;
    // In two calls, as a replacement is refused unless the instance runs.
    if (link)
      await region.api.send(ec2('DisassociateIamInstanceProfile', { AssociationId: link.AssociationId }), options);
    await region.api.send(ec2('AssociateIamInstanceProfile', { InstanceId: server.id, IamInstanceProfile }), options);
  };
  await retry(attempt, {
    ...options,
    when: (error) => mayPassLater(error) || hasServiceCode(error, /^IncorrectState$/),
  });
  const hasIt = ({ id, details }: ResourceOf<'server'>) =>
    id === server.id && names(profile, details.IamInstanceProfile?.Arn);
  await region.watch(server, (found) => found.some(hasIt) || new NotYet(`profile ${profile} not listed yet`), options);
}
