import { hostOf, inRange, prefixLength } from './network.js';
import { AwsError, EC2, Query, refuseIf } from './query.js';
import type { Handlers, Nic, Region } from './region.js';
import { child, column, items, keepItems, text, type Xml } from './xml.js';

/** AWS keeps the first four addresses of a subnet, and the last. */
function usableAddresses(range: string): string[] {
  return Array.from({ length: 2 ** (32 - prefixLength(range)) - 5 }, (_, index) => hostOf(range, index + 4));
}

function subnetOf(region: Region, id: string) {
  const subnet = region.network.subnets.get(id);
  if (!subnet) throw new AwsError('InvalidSubnetID.NotFound', `The subnet ID '${id}' does not exist`);
  return subnet;
}

export function freeAddresses(region: Region, subnetId: string): string[] {
  const { vpc, range } = subnetOf(region, subnetId);
  return usableAddresses(range).filter((address) => !region.nicAt(vpc, address));
}

/** Checks the subnet, groups and address that a new interface asks for. Returns the address it gets. */
export function checkNewNic(region: Region, request: Query): string {
  const subnetId = request.get('SubnetId');
  const { vpc, range } = subnetOf(region, subnetId);
  checkGroups(region, vpc, request.list('SecurityGroupId'));
  const address =
    request.get('PrivateIpAddress') ||
    request.get('PrivateIpAddresses.1.PrivateIpAddress') ||
    freeAddresses(region, subnetId)[0];
  if (!address) throw new AwsError('InsufficientFreeAddressesInSubnet', `${subnetId} has no free address.`);
  refuseIf(!inRange(address, range), 'InvalidParameterValue', `Address ${address} is outside the subnet's range.`);
  refuseIf(!usableAddresses(range).includes(address), 'InvalidParameterValue', `Address ${address} is reserved.`);
  refuseIf(region.nicAt(vpc, address), 'InvalidIPAddress.InUse', `Address ${address} is in use.`);
  return address;
}

function checkGroups(region: Region, vpc: string, groups: readonly string[]): void {
  for (const id of groups) {
    const group = region.network.groups.get(id);
    refuseIf(!group, 'InvalidGroup.NotFound', `The security group '${id}' does not exist`);
    refuseIf(
      group?.vpc !== vpc,
      'InvalidParameter',
      `Security group ${id} and the subnet belong to different networks.`,
    );
  }
}

export function recordNic(region: Region, shown: Xml): Nic {
  return region.addNic({
    id: text(shown, 'networkInterfaceId'),
    vpc: text(shown, 'vpcId'),
    subnet: text(shown, 'subnetId'),
    address: text(shown, 'privateIpAddress'),
    groups: column(shown, 'groupSet', 'groupId'),
    sourceDestCheck: true,
    assignedPublicIp: text(shown, 'association.publicIp') || undefined,
  });
}

async function create(query: Query, region: Region): Promise<{ reply: Xml; nic: Nic }> {
  query.params.set('PrivateIpAddress', checkNewNic(region, query));
  const reply = await region.forward(query);
  return { reply, nic: recordNic(region, child(reply, 'networkInterface')) };
}

export async function createNic(region: Region, params: Record<string, string>): Promise<Nic> {
  return (await create(new Query(EC2, { Action: 'CreateNetworkInterface', ...params }), region)).nic;
}

/** moto would leave the Elastic IP associated with an interface that is gone. */
export async function dropElasticIp(region: Region, nic: string): Promise<void> {
  const address = region.network.elasticIpOf(nic);
  if (address) await region.ec2('DisassociateAddress', { AssociationId: address.association });
}

export async function deleteNic(region: Region, nic: Nic): Promise<void> {
  await dropElasticIp(region, nic.id);
  await region.ec2('DeleteNetworkInterface', { NetworkInterfaceId: nic.id });
  region.removeNic(nic);
}

export async function modifyNic(query: Query, region: Region): Promise<Xml> {
  const nic = region.nics.get(query.get('NetworkInterfaceId'));
  if (!nic) return region.forward(query);
  refuseIf(nic.balancer, 'OperationNotPermitted', `${nic.id} is managed by a load balancer.`);
  const [groups, check] = [query.list('SecurityGroupId'), query.get('SourceDestCheck.Value')];
  refuseIf(groups.length > 0 && check, 'InvalidParameterCombination', 'Only one attribute can be changed at a time.');
  checkGroups(region, nic.vpc, groups);
  const reply = await region.forward(query);
  if (groups.length > 0) nic.groups = groups;
  if (check) nic.sourceDestCheck = check === 'true';
  return reply;
}

function showNic(shown: Xml, { instance, balancer }: Nic): void {
  if (balancer) {
    Object.assign(shown, { status: 'in-use', interfaceType: 'network_load_balancer', requesterManaged: 'true' });
  } else if (!instance) {
    Object.assign(shown, { status: 'available', attachment: undefined });
  }
}

export const interfaceHandlers: Handlers = {
  CreateNetworkInterface: async (query, region) => (await create(query, region)).reply,

  ModifyNetworkInterfaceAttribute: modifyNic,

  async DeleteNetworkInterface(query, region) {
    const nic = region.nics.get(query.get('NetworkInterfaceId'));
    if (!nic) return region.forward(query);
    const code = (nic.instance ?? nic.balancer) ? 'InvalidNetworkInterface.InUse' : 'InvalidParameterValue';
    refuseIf(region.isInUse(nic), code, `Network interface '${nic.id}' is currently in use.`);
    await deleteNic(region, nic);
    return { return: 'true' };
  },

  async DescribeNetworkInterfaces(query, region) {
    const [hasStatus, hasType] = [query.takeFilter('status'), query.takeFilter('interface-type')];
    const [first, size] = [Number(query.get('NextToken')), Number(query.get('MaxResults')) || Infinity];
    const reply = await region.forward(query);
    keepItems(reply, 'networkInterfaceSet', (shown) => {
      const nic = region.nics.get(text(shown, 'networkInterfaceId'));
      if (nic) showNic(shown, nic);
      return hasStatus(text(shown, 'status')) && hasType(text(shown, 'interfaceType'));
    });
    if (items(reply, 'networkInterfaceSet').length > first + size) reply.nextToken = String(first + size);
    keepItems(reply, 'networkInterfaceSet', (_, index) => index >= first && index < first + size);
    return reply;
  },
};
