import { throwProblems, type Labels, type Problem } from '@taloskit/core';
import { encodeRecord, isRecordLabel, type ClusterRecord } from '@taloskit/engine';
import { disturbing, fix, idOf, partOf, tagFixes, type Fix, type Recipe, type Site } from './recipe.js';
import { ec2 } from './requests.js';
import { TAGS, type ResourceOf } from './resources.js';
import { ANYWHERE, type Zone } from './zone.js';

export const accessOf = (zone: Zone) => (zone.public ? 'public' : 'private');

/** Only a VPC that a destroy had to leave has none. */
export const hasRecord = ({ labels }: ResourceOf<'network'>) => Object.keys(labels).some(isRecordLabel);

/** The VPC, with its gateway, subnets and route tables. */
export function networkRecipes(site: Site, record: ClusterRecord, AvailabilityZone: string): Recipe[] {
  const network = vpc(site, record);
  const subnet = (role: 'nodes' | 'public', CidrBlock: string): Recipe<'subnet'> => ({
    ...partOf(site, 'subnet', role),
    summary: `${CidrBlock} in ${AvailabilityZone}`,
    dependsOn: [network],
    create: () => ec2('CreateSubnet', { CidrBlock, AvailabilityZone, VpcId: idOf(site, network) }),
    pending: ({ details }) => (details.State === 'pending' ? 'pending' : undefined),
  });
  const gateway: Recipe<'gateway'> = {
    ...partOf(site, 'gateway'),
    dependsOn: [network],
    create: () => ec2('CreateInternetGateway', {}),
    *diff({ id: InternetGatewayId, vpcId }) {
      const VpcId = idOf(site, network);
      if (vpcId !== VpcId)
        yield fix('attach it to the VPC', ec2('AttachInternetGateway', { InternetGatewayId, VpcId }));
    },
  };
  const nodes = [network, gateway, subnet('nodes', site.home.pool.zone.cidr), table(site, 'nodes')];
  return site.router ? [...nodes, subnet('public', site.home.publicRange), table(site, 'public')] : nodes;
}

/** With `problems` they refuse to be made, so that nothing is reserved for a spec that cannot be built. */
export function addressRecipes(site: Site, problems: readonly Problem[]): Recipe<'address'>[] {
  return site.addresses.map(({ name, role }) => ({
    ...partOf(site, 'address', role),
    name,
    summary: `Elastic IP in ${site.home.location}`,
    create() {
      throwProblems('The plan for AWS', problems);
      return ec2('AllocateAddress', { Domain: 'vpc' });
    },
  }));
}

function vpc(site: Site, record: ClusterRecord): Recipe<'network'> {
  const identity = partOf(site, 'network');
  const { location, publicRange, pool } = site.home;
  const publicRangeIs = (state: string, { details }: ResourceOf<'network'>) =>
    details.CidrBlockAssociationSet?.some((it) => it.CidrBlock === publicRange && it.CidrBlockState?.State === state);
  return {
    ...identity,
    labels: { ...identity.labels, [TAGS.access]: accessOf(site.home), ...encodeRecord(record) },
    summary: `VPC ${pool.zone.cidr} in ${location}`,
    create: () => ec2('CreateVpc', { CidrBlock: pool.zone.cidr }),
    *diff(live) {
      // A record that exists is left to `writeRecord`.
      if (!hasRecord(live)) yield* recordFixes(live, encodeRecord(record));
      if (site.home.public || publicRangeIs('associated', live) || publicRangeIs('associating', live)) return;
      yield fix(
        `add the range ${publicRange}`,
        ec2('AssociateVpcCidrBlock', { VpcId: live.id, CidrBlock: publicRange }),
      );
    },
    pending: (live) => (live.details.State === 'pending' || publicRangeIs('associating', live) ? 'pending' : undefined),
  };
}

/** Makes the VPC's record tags exactly these. */
export function* recordFixes(live: ResourceOf<'network'>, record: Labels): Iterable<Fix> {
  yield* tagFixes(live, record, 'write the cluster record');
  const Tags = Object.keys(live.labels).flatMap((Key) => (isRecordLabel(Key) && !(Key in record) ? { Key } : []));
  if (Tags.length > 0) yield fix('remove old record tags', ec2('DeleteTags', { Resources: [live.id], Tags }));
}

/** Only the default route is ours: a cloud controller may add others. */
function table(site: Site, role: 'nodes' | 'public'): Recipe<'route table'> {
  const subnet = partOf(site, 'subnet', role);
  const via = role === 'nodes' && site.router ? partOf(site, 'interface', 'router') : partOf(site, 'gateway');
  const field = via.kind === 'gateway' ? 'GatewayId' : 'NetworkInterfaceId';
  const summary = `default route to ${via.kind} ${via.name}`;
  return {
    ...partOf(site, 'route table', role),
    summary,
    dependsOn: [subnet, via],
    create: () => ec2('CreateRouteTable', { VpcId: idOf(site, partOf(site, 'network')) }),
    *diff({ id: RouteTableId, details: { Routes = [], Associations = [] } }) {
      const route = Routes.find(({ DestinationCidrBlock }) => DestinationCidrBlock === ANYWHERE);
      if (route?.[field] !== idOf(site, via)) {
        const input = { RouteTableId, DestinationCidrBlock: ANYWHERE, [field]: idOf(site, via) };
        const change = fix(`point the ${summary}`, route ? ec2('ReplaceRoute', input) : ec2('CreateRoute', input));
        // The other target may be carrying the zone's traffic.
        yield route && route.State !== 'blackhole' && site.live.find(via.kind, via.name)
          ? disturbing(change, 'outage')
          : change;
      }
      const SubnetId = idOf(site, subnet);
      if (!Associations.some((it) => it.SubnetId === SubnetId && !it.AssociationState?.State?.startsWith('dis'))) {
        yield fix('associate it with its subnet', ec2('AssociateRouteTable', { RouteTableId, SubnetId }));
      }
    },
  };
}
