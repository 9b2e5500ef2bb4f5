import { encodeRecord, isRecordLabel, type ClusterRecord, type Labels } from '@taloskit/core';
import { ec2 } from './requests.js';
import { TAGS, tagged, toPairs, type ResourceOf } from './resources.js';
import { creation, fixIf, zoneTags, type Fix, type Ids, type Wanted } from './wanted.js';
import { ANYWHERE, nameIn, type Zone } from './zone.js';

export const accessOf = (zone: Zone) => (zone.public ? 'public' : 'private');

/** The VPC, with its gateway, subnets and route tables. */
export function wantedNetwork(
  zone: Zone,
  { ids, record, availabilityZone }: { ids: Ids; record: ClusterRecord; availabilityZone: string },
): Wanted[] {
  const subnet = (role: 'nodes' | 'public', CidrBlock: string): Wanted<'subnet'> => {
    const name = nameIn(zone, role);
    const TagSpecifications = tagged(zoneTags(zone, { name, role }), 'subnet');
    const input = { CidrBlock, AvailabilityZone: availabilityZone, TagSpecifications };
    return {
      kind: 'subnet',
      name,
      summary: `${CidrBlock} in ${availabilityZone}`,
      after: [`network/${nameIn(zone)}`],
      create: () =>
        creation(
          ec2('CreateSubnet', { ...input, VpcId: ids('network', nameIn(zone)) }),
          (made) => made.Subnet?.SubnetId,
        ),
      pending: ({ details }) => (details.State === 'pending' ? 'pending' : undefined),
    };
  };
  const nodes = [
    vpc(zone, record),
    gateway(zone, ids),
    subnet('nodes', zone.pool.zone.cidr),
    table(zone, 'nodes', ids),
  ];
  return zone.public ? nodes : [...nodes, subnet('public', zone.publicRange), table(zone, 'public', ids)];
}

function vpc(zone: Zone, record: ClusterRecord): Wanted<'network'> {
  const name = nameIn(zone);
  const { cidr } = zone.pool.zone;
  const tags = { ...zoneTags(zone, { name, role: 'network' }), [TAGS.access]: accessOf(zone), ...encodeRecord(record) };
  const publicRangeStates = ({ details }: ResourceOf<'network'>) =>
    (details.CidrBlockAssociationSet ?? [])
      .filter(({ CidrBlock }) => CidrBlock === zone.publicRange)
      .map(({ CidrBlockState }) => CidrBlockState?.State);
  return {
    kind: 'network',
    name,
    summary: `VPC ${cidr} in ${zone.location}`,
    create: () =>
      creation(
        ec2('CreateVpc', { CidrBlock: cidr, TagSpecifications: tagged(tags, 'vpc') }),
        (made) => made.Vpc?.VpcId,
      ),
    fixes: (live) => [
      // Only a VPC that a destroy had to leave has no record. Others get theirs from `writeRecord`.
      ...(Object.keys(live.tags).some(isRecordLabel) ? [] : recordFixes(live, encodeRecord(record))),
      ...fixIf(
        !zone.public && !publicRangeStates(live).some((state) => state === 'associated' || state === 'associating'),
        `add the range ${zone.publicRange}`,
        ec2('AssociateVpcCidrBlock', { VpcId: live.id, CidrBlock: zone.publicRange }),
      ),
    ],
    pending: (live) =>
      live.details.State === 'pending' || publicRangeStates(live).includes('associating') ? 'pending' : undefined,
  };
}

/** Makes the VPC's record tags exactly these. */
export function recordFixes({ id, tags }: ResourceOf<'network'>, record: Labels): Fix[] {
  const stale = Object.keys(tags).filter((key) => isRecordLabel(key) && !(key in record));
  return [
    ...fixIf(
      Object.entries(record).some(([key, value]) => tags[key] !== value),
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

function gateway(zone: Zone, ids: Ids): Wanted<'gateway'> {
  const name = nameIn(zone);
  const TagSpecifications = tagged(zoneTags(zone, { name, role: 'gateway' }), 'internet-gateway');
  return {
    kind: 'gateway',
    name,
    after: [`network/${name}`],
    create: () =>
      creation(ec2('CreateInternetGateway', { TagSpecifications }), (made) => made.InternetGateway?.InternetGatewayId),
    fixes: ({ id, vpcId }) =>
      fixIf(
        vpcId !== ids('network', name),
        'attach it to the VPC',
        ec2('AttachInternetGateway', { InternetGatewayId: id, VpcId: ids('network', name) }),
      ),
  };
}

/** Only the default route is ours: a cloud controller may add others. */
function table(zone: Zone, role: 'nodes' | 'public', ids: Ids): Wanted<'route table'> {
  const name = nameIn(zone, role);
  const [kind, via, field] =
    role === 'nodes' && !zone.public
      ? (['interface', nameIn(zone, 'router'), 'NetworkInterfaceId'] as const)
      : (['gateway', nameIn(zone), 'GatewayId'] as const);
  const TagSpecifications = tagged(zoneTags(zone, { name, role }), 'route-table');
  return {
    kind: 'route table',
    name,
    summary: `default route to ${kind} ${via}`,
    after: [`subnet/${name}`, `${kind}/${via}`],
    create: () =>
      creation(
        ec2('CreateRouteTable', { VpcId: ids('network', nameIn(zone)), TagSpecifications }),
        (made) => made.RouteTable?.RouteTableId,
      ),
    fixes: ({ id: RouteTableId, details: { Routes = [], Associations = [] } }) => {
      const route = Routes.find(({ DestinationCidrBlock }) => DestinationCidrBlock === ANYWHERE);
      const input = { RouteTableId, DestinationCidrBlock: ANYWHERE, [field]: ids(kind, via) };
      const SubnetId = ids('subnet', name);
      return [
        ...fixIf(
          route?.[field] !== ids(kind, via),
          `point the default route to ${kind} ${via}`,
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
