// VPCs and what they hold: ranges, subnets, gateways, routes and security groups.
import { inRange, prefixLength, routeTarget } from './network.js';
import { refuseIf, type Query } from './query.js';
import { publicIpOf } from './reach.js';
import type { Handlers, Nic, Region } from './region.js';
import { items, text, type Xml } from './xml.js';

const PRIVATE_RANGES = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'];
/** What the names and descriptions of groups and rules may hold. */
const GROUP_TEXT = /^[\w .:/()#,@[\]+=&;{}!$*-]{0,255}$/;

const startOf = (range: string) => range.split('/')[0] ?? '';
const privateRangeOf = (range: string) => PRIVATE_RANGES.find((each) => inRange(startOf(range), each));
const anyNic = (region: Region, test: (nic: Nic) => unknown) => [...region.nics.values()].some(test);

function checkSize(query: Query, code: string): string {
  const range = query.get('CidrBlock');
  refuseIf(!(prefixLength(range) >= 16 && prefixLength(range) <= 28), code, `The CIDR '${range}' is invalid.`);
  return range;
}

function refuseIfUsed(isUsed: boolean, id: string): void {
  refuseIf(isUsed, 'DependencyViolation', `The resource '${id}' has dependencies and cannot be deleted.`);
}

function checkRouteTarget(query: Query, region: Region): void {
  const { routeTables, gateways } = region.network;
  const [table, gateway, nic] = [query.get('RouteTableId'), query.get('GatewayId'), query.get('NetworkInterfaceId')];
  refuseIf(nic && !region.nics.has(nic), 'InvalidNetworkInterfaceID.NotFound', `The interface '${nic}' does not exist`);
  const [here, there] = [routeTables.get(table)?.vpc, gateways.get(gateway) ?? region.nics.get(nic)?.vpc];
  refuseIf(
    here !== undefined && there !== undefined && here !== there,
    'InvalidParameterValue',
    `route table ${table} and ${gateway || nic} belong to different networks`,
  );
}

function authorize(query: Query, region: Region, direction: 'ingress' | 'egress'): Promise<Xml> {
  const { groups } = region.network;
  let count = (groups.get(query.get('GroupId'))?.[direction] ?? []).flatMap((rule) => [
    ...rule.ranges,
    ...rule.groups,
  ]).length;
  for (const [name, value] of query.params) {
    if (/\.(CidrIp|GroupId)$/.test(name)) count++;
    const isUnknownGroup = name.endsWith('.GroupId') && !groups.has(value);
    refuseIf(isUnknownGroup, 'InvalidGroup.NotFound', `The security group '${value}' does not exist`);
    refuseIf(
      name.endsWith('.Description') && !GROUP_TEXT.test(value),
      'InvalidParameterValue',
      'Invalid rule description.',
    );
  }
  const message = 'The maximum number of rules per security group has been reached.';
  refuseIf(count > region.account.quotas.rules, 'RulesPerSecurityGroupLimitExceeded', message);
  return region.forward(query);
}

export const vpcHandlers: Handlers = {
  CreateVpc(query, region) {
    checkSize(query, 'InvalidVpc.Range');
    const isFull = region.network.vpcs.size >= region.account.quotas.vpcs;
    refuseIf(isFull, 'VpcLimitExceeded', 'The maximum number of VPCs has been reached.');
    return region.forward(query);
  },

  AssociateVpcCidrBlock(query, region) {
    const range = checkSize(query, 'InvalidVpc.Range');
    for (const held of region.network.vpcs.get(query.get('VpcId'))?.ranges ?? []) {
      const overlaps = inRange(startOf(range), held) || inRange(startOf(held), range);
      refuseIf(overlaps, 'CidrConflict', `The CIDR '${range}' conflicts with '${held}'.`);
      const [added, existing] = [privateRangeOf(range), privateRangeOf(held)];
      const isReserved = inRange(startOf(held), '10.0.0.0/15') && inRange(startOf(range), '10.0.0.0/16');
      const isMixed = added && existing && added !== existing;
      refuseIf(isReserved || isMixed, 'InvalidVpc.Range', `The CIDR '${range}' is restricted.`);
    }
    return region.forward(query);
  },

  DeleteVpc(query, region) {
    const id = query.get('VpcId');
    const hasGroups = [...region.network.groups.values()].some(({ vpc, name }) => vpc === id && name !== 'default');
    refuseIfUsed(hasGroups || region.network.hasGateway(id), id);
    return region.forward(query);
  },

  CreateSubnet(query, region) {
    checkSize(query, 'InvalidSubnet.Range');
    return region.forward(query);
  },

  async DeleteSubnet(query, region) {
    const id = query.get('SubnetId');
    refuseIfUsed(
      anyNic(region, ({ subnet }) => subnet === id),
      id,
    );
    // AWS drops the association with the subnet.
    const associations = [...region.network.routeTables.values()].flatMap((table) => table.associations);
    const association = associations.find(({ subnet }) => subnet === id);
    if (association) await region.ec2('DisassociateRouteTable', { AssociationId: association.id });
    return region.forward(query);
  },

  CreateInternetGateway(query, region) {
    const isFull = region.network.gateways.size >= region.account.quotas.internetGateways;
    refuseIf(isFull, 'InternetGatewayLimitExceeded', 'The maximum number of internet gateways has been reached.');
    return region.forward(query);
  },

  AttachInternetGateway(query, region) {
    const [vpc, attachedTo] = [query.get('VpcId'), region.network.gateways.get(query.get('InternetGatewayId'))];
    const message = `Network ${vpc} already has an internet gateway attached`;
    refuseIf(attachedTo === '' && region.network.hasGateway(vpc), 'InvalidParameterValue', message);
    return region.forward(query);
  },

  DetachInternetGateway(query, region) {
    const id = query.get('VpcId');
    const isMapped = anyNic(region, (nic) => nic.vpc === id && publicIpOf(region, nic));
    refuseIf(isMapped, 'DependencyViolation', `Network ${id} has some mapped public address(es).`);
    return region.forward(query);
  },

  CreateRoute(query, region) {
    const destination = query.get('DestinationCidrBlock');
    const exists = region.network.routeTables.get(query.get('RouteTableId'))?.routes.has(destination);
    refuseIf(exists, 'RouteAlreadyExists', `The route identified by ${destination} already exists.`);
    checkRouteTarget(query, region);
    return region.forward(query);
  },

  ReplaceRoute(query, region) {
    checkRouteTarget(query, region);
    return region.forward(query);
  },

  async DescribeRouteTables(query, region) {
    const reply = await region.forward(query);
    for (const table of items(reply, 'routeTableSet')) {
      for (const route of items(table, 'routeSet')) {
        const target = routeTarget(route);
        const isDead = target.startsWith('igw-')
          ? region.network.gateways.get(target) !== text(table, 'vpcId')
          : /^(eni|i)-/.test(target) && region.nicOf(target)?.instance?.state !== 'running';
        if (isDead) route.state = 'blackhole';
      }
    }
    return reply;
  },

  CreateSecurityGroup(query, region) {
    const [name, description] = [query.get('GroupName'), query.get('GroupDescription')];
    refuseIf(name.startsWith('sg-') || !GROUP_TEXT.test(name), 'InvalidParameterValue', 'Invalid security group name.');
    refuseIf(!GROUP_TEXT.test(description), 'InvalidParameterValue', 'Invalid security group description.');
    const hasNoVpc = query.get('VpcId') && !region.network.vpcs.has(query.get('VpcId'));
    refuseIf(hasNoVpc, 'InvalidVpcID.NotFound', `The vpc ID '${query.get('VpcId')}' does not exist`);
    return region.forward(query);
  },

  AuthorizeSecurityGroupIngress: (query, region) => authorize(query, region, 'ingress'),
  AuthorizeSecurityGroupEgress: (query, region) => authorize(query, region, 'egress'),

  DeleteSecurityGroup(query, region) {
    const id = query.get('GroupId');
    refuseIf(region.network.groups.get(id)?.name === 'default', 'CannotDelete', 'A default group cannot be deleted.');
    const isNamed = [...region.network.groups].some(
      ([other, { ingress, egress }]) =>
        other !== id && [...ingress, ...egress].some(({ groups }) => groups.includes(id)),
    );
    refuseIfUsed(isNamed || anyNic(region, ({ groups }) => groups.includes(id)), id);
    return region.forward(query);
  },
};
