import type { IpPermission } from '@aws-sdk/client-ec2';
import { abridge } from '@taloskit/core';
import { partition } from 'es-toolkit/array/partition';
import { RULES_PER_GROUP, type GroupRules, type Rule } from './firewall-rules.js';
import { creation, fixIf, idOf, refIn, sharedTags, type Fix, type Recipe, type Site } from './recipe.js';
import { ec2 } from './requests.js';
import { tagged, type ResourceOf } from './resources.js';
import { ANYWHERE } from './zone.js';

/** A rule's description marks it as ours. These are a stored format: never change one. */
const OURS = 'taloskit';
const LISTED = 'taloskit allowedSources';

const EVERYTHING: Rule = { protocol: '-1', range: ANYWHERE };

export function groupRecipe(site: Site, { role, rules }: GroupRules): Recipe<'security group'> {
  const [network, { name }] = [refIn(site, 'network'), refIn(site, 'security group', role)];
  const TagSpecifications = tagged(sharedTags(site, name, role), 'security-group');
  const input = { GroupName: `taloskit-${role}`, Description: name, TagSpecifications };
  return {
    kind: 'security group',
    name,
    summary: describeRules(rules),
    dependsOn: [network],
    create: () => creation(ec2('CreateSecurityGroup', { ...input, VpcId: idOf(site, network) }), (it) => it.GroupId),
    diff: (live) => ruleFixes(live, { rules, keepsApis: site.hasControlPlanes }),
  };
}

function ruleFixes(
  { id: GroupId, details }: ResourceOf<'security group'>,
  { rules, keepsApis }: { rules: readonly Rule[]; keepsApis: boolean },
): Fix[] {
  const live = liveRules(details.IpPermissions);
  const [present, wanted] = [new Set(live.map(describeRule)), new Set(rules.map(describeRule))];
  const missing = rules.filter((rule) => !present.has(describeRule(rule)));
  const stale = live.filter((rule) => rule.ours && !wanted.has(describeRule(rule)));
  const referenced = (details.IpPermissions ?? []).flatMap(({ UserIdGroupPairs = [] }) => UserIdGroupPairs);
  const isFull = missing.length > 0 && live.length + referenced.length + missing.length > RULES_PER_GROUP;
  // A departing zone or control plane needs its rules until it is drained; a source struck off the list does not.
  const isUrgent = (rule: Rule) => isFull || (keepsApis && rule.listed === true);

  const revoke = (some: Rule[], late: boolean) => {
    const request = ec2('RevokeSecurityGroupIngress', { GroupId, IpPermissions: some.map(toPermission) });
    return fixIf(some.length > 0, `close ${describeRules(some)}`, request, { late });
  };
  const authorize = fixIf(
    missing.length > 0,
    `open ${describeRules(missing)}`,
    ec2('AuthorizeSecurityGroupIngress', { GroupId, IpPermissions: missing.map(toPermission) }),
  );
  const [now, later] = partition(stale, isUrgent);
  const urgent = revoke(now, false);
  return [
    ...(isFull ? [...urgent, ...authorize] : [...authorize, ...urgent]),
    ...revoke(later, true),
    ...fixIf(
      !liveRules(details.IpPermissionsEgress).map(describeRule).includes(describeRule(EVERYTHING)),
      'allow outbound traffic',
      ec2('AuthorizeSecurityGroupEgress', { GroupId, IpPermissions: [toPermission(EVERYTHING)] }),
    ),
  ];
}

function liveRules(permissions: readonly IpPermission[] = []): (Rule & { ours: boolean })[] {
  return permissions.flatMap(({ IpProtocol: protocol = '', FromPort: from, ToPort: to, IpRanges = [] }) =>
    IpRanges.map(({ CidrIp: range = '', Description }) => ({
      protocol,
      ...(protocol !== '-1' && { from, to }),
      range,
      listed: Description === LISTED,
      ours: Description === LISTED || Description === OURS,
    })),
  );
}

function toPermission({ protocol, from, to, range, listed }: Rule): IpPermission {
  const IpRanges = [{ CidrIp: range, Description: listed ? LISTED : OURS }];
  return { IpProtocol: protocol, FromPort: from, ToPort: to, IpRanges };
}

export function describeRule({ protocol, from = 0, to = from, range }: Rule): string {
  return `${protocol === '-1' ? 'all' : `${protocol} ${from}${to === from ? '' : `-${to}`}`} from ${range}`;
}

function describeRules(rules: readonly Rule[]): string {
  return abridge(rules.map(describeRule), 4).join(', ');
}
