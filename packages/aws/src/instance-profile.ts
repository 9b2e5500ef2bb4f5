import { NotYet, change, retry, type CallOptions, type Step } from '@taloskit/core';
import { hasServiceCode, mayPassLater } from './errors.js';
import type { SpecSite } from './plan.js';
import type { Region } from './region.js';
import { ec2, filters } from './requests.js';
import type { ResourceOf } from './resources.js';

/** IAM's names ignore case. */
const names = (Name: string, arn = '') => arn.toLowerCase().endsWith(`/${Name.toLowerCase()}`);

/** Gives live nodes the zone's profile. If the zone names none, one that someone else attached is not drift. */
export function profileSteps({ zone, live, region }: SpecSite, nodes: readonly { name: string }[]): Step[] {
  const profile = zone.instanceProfile;
  if (profile === undefined) return [];
  return nodes
    .flatMap(({ name }) => live.find('server', name) ?? [])
    .filter(({ details }) => !names(profile, details.IamInstanceProfile?.Arn))
    .map((server) => ({
      change: change({
        id: `profile/${server.name}`,
        action: 'update',
        kind: 'server',
        name: server.name,
        zone: zone.name,
        summary: `use instance profile ${profile}`,
      }),
      after: [`server/${server.name}`],
      run: (options) => setProfile(region, { server, profile }, options),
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
