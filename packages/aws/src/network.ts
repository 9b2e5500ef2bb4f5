import { throwProblems, type Labels, type Problem } from '@taloskit/core';
import { encodeRecord, isRecordLabel, type ClusterRecord } from '@taloskit/engine';
import { creation, fixIf, idOf, refIn, sharedTags, type Fix, type Recipe, type Site } from './recipe.js';
import { ec2 } from './requests.js';
import { TAGS, tagged, toPairs, type ResourceOf } from './resources.js';
import { ANYWHERE, type Zone } from './zone.js';

export const accessOf = (zone: Zone) => (zone.public ? 'public' : 'private');

/** The VPC, with its gateway, subnets and route tables. */
export function networkRecipes(site: Site, record: ClusterRecord, availabilityZone: string): Recipe[] {
  const network = refIn(site, 'network');
  const subnet = (role: 'nodes' | 'public', CidrBlock: string): Recipe<'subnet'> => {
    const { name } = refIn(site, 'subnet', role);
    const TagSpecifications = tagged(sharedTags(site, name, role), 'subnet');
    const input = { CidrBlock, AvailabilityZone: availabilityZone, TagSpecifications };
    return {
      kind: 'subnet',
      name,
      summary: `${CidrBlock} in ${availabilityZone}`,
      dependsOn: [network],
      create: () =>
        creation(ec2('CreateSubnet', { ...input, VpcId: idOf(site, network) }), (it) => it.Subnet?.SubnetId),
      pending: ({ details }) => (details.State === 'pending' ? 'pending' : undefined),
    };
  };
  const nodes = [vpc(site, record), gateway(site), subnet('nodes', site.home.pool.zone.cidr), table(site, 'nodes')];
  return site.router ? [...nodes, subnet('public', site.home.publicRange), table(site, 'public')] : nodes;
}

export function addressRecipes(site: Site, problems: readonly Problem[]): Recipe<'address'>[] {
  return site.addresses.map(({ name, role }) => {
    const TagSpecifications = tagged(sharedTags(site, name, role), 'elastic-ip');
    const create = () => {
      // Nothing is reserved for a spec that cannot be built.
      throwProblems('The plan for AWS', problems);
      return creation(ec2('AllocateAddress', { Domain: 'vpc', TagSpecifications }), (it) => it.AllocationId);
    };
    return { kind: 'address', name, summary: `Elastic IP in ${site.home.location}`, create };
  });
}

function vpc(site: Site, record: ClusterRecord): Recipe<'network'> {
  const { name } = refIn(site, 'network');
  const { location, publicRange, pool } = site.home;
  const tags = { ...sharedTags(site, name, 'network'), [TAGS.access]: accessOf(site.home), ...encodeRecord(record) };
  const request = ec2('CreateVpc', { CidrBlock: pool.zone.cidr, TagSpecifications: tagged(tags, 'vpc') });
  const publicRangeStates = ({ details }: ResourceOf<'network'>) =>
    (details.CidrBlockAssociationSet ?? [])
      .filter(({ CidrBlock }) => CidrBlock === publicRange)
      .map(({ CidrBlockState }) => CidrBlockState?.State);
  return {
    kind: 'network',
    name,
    summary: `VPC ${pool.zone.cidr} in ${location}`,
    create: () => creation(request, (made) => made.Vpc?.VpcId),
    diff: (live) => [
      // Only a VPC that a destroy had to leave has no record. Others get theirs from `writeRecord`.
      ...(Object.keys(live.labels).some(isRecordLabel) ? [] : recordFixes(live, encodeRecord(record))),
      ...fixIf(
        !site.home.public &&
          !publicRangeStates(live).some((state) => state === 'associated' || state === 'associating'),
        `add the range ${publicRange}`,
        ec2('AssociateVpcCidrBlock', { VpcId: live.id, CidrBlock: publicRange }),
      ),
    ],
    pending: (live) =>
      live.details.State === 'pending' || publicRangeStates(live).includes('associating') ? 'pending' : undefined,
  };
}

/** Makes the VPC's record tags exactly these. */
export function recordFixes({ id, labels }: ResourceOf<'network'>, record: Labels): Fix[] {
  const stale = Object.keys(labels).filter((key) => isRecordLabel(key) && !(key in record));
  return [
    ...fixIf(
      Object.entries(record).some(([key, value]) => labels[key] !== value),
      'write the cluster record',
      ec2('CreateTags', { Resources: [id], Tags: toPairs(record) }),
    ),
    ...fixIf(
      stale.length > 0,
      'remove old record tags',
      ec2('DeleteTags', { Resources: [id], Tags: stale.map((Key) => ({ Key })) }),
    ),
  ];
}

function gateway(site: Site): Recipe<'gateway'> {
  const network = refIn(site, 'network');
  const TagSpecifications = tagged(sharedTags(site, network.name, 'gateway'), 'internet-gateway');
  return {
    kind: 'gateway',
    name: network.name,
    dependsOn: [network],
    create: () =>
      creation(ec2('CreateInternetGateway', { TagSpecifications }), (made) => made.InternetGateway?.InternetGatewayId),
    diff: ({ id: InternetGatewayId, vpcId }) => {
      const VpcId = idOf(site, network);
      return fixIf(vpcId !== VpcId, 'attach it to the VPC', ec2('AttachInternetGateway', { InternetGatewayId, VpcId }));
    },
  };
}

/** Only the default route is ours: a cloud controller may add others. */
function table(site: Site, role: 'nodes' | 'public'): Recipe<'route table'> {
  const subnet = refIn(site, 'subnet', role);
  const [via, field] =
    role === 'nodes' && site.router
      ? ([refIn(site, 'interface', 'router'), 'NetworkInterfaceId'] as const)
      : ([refIn(site, 'gateway'), 'GatewayId'] as const);
  const TagSpecifications = tagged(sharedTags(site, subnet.name, role), 'route-table');
  const request = () => ec2('CreateRouteTable', { VpcId: idOf(site, refIn(site, 'network')), TagSpecifications });
  return {
    kind: 'route table',
    name: subnet.name,
    summary: `default route to ${via.kind} ${via.name}`,
    dependsOn: [subnet, via],
    create: () => creation(request(), (made) => made.RouteTable?.RouteTableId),
    diff: ({ id: RouteTableId, details: { Routes = [], Associations = [] } }) => {
      const route = Routes.find(({ DestinationCidrBlock }) => DestinationCidrBlock === ANYWHERE);
      const input = { RouteTableId, DestinationCidrBlock: ANYWHERE, [field]: idOf(site, via) };
      const SubnetId = idOf(site, subnet);
      return [
        ...fixIf(
          route?.[field] !== idOf(site, via),
          `point the default route to ${via.kind} ${via.name}`,
          route ? ec2('ReplaceRoute', input) : ec2('CreateRoute', input),
        ),
        ...fixIf(
          !Associations.some((link) => link.SubnetId === SubnetId && !link.AssociationState?.State?.startsWith('dis')),
          'associate it with its subnet',
          ec2('AssociateRouteTable', { RouteTableId, SubnetId }),
        ),
      ];
    },
  };
}
