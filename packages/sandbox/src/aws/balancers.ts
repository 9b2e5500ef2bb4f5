import { createNic, deleteNic, freeAddresses } from './interfaces.js';
import { DURATIONS } from './limits.js';
import { checkDeletable } from './protection.js';
import { AwsError, numbered, refuseIf, type Query } from './query.js';
import type { Balancer, Handlers, Region } from './region.js';
import { checkName, createOnce } from './idempotency.js';
import { balancerUsing } from './target-groups.js';
import { column, items, text, type Xml } from './xml.js';

const FREE_ADDRESSES_NEEDED = 8;
const ARNS_PER_CALL = 20;

function checkGroups(region: Region, vpc: string, groups: readonly string[]): void {
  const stray = groups.find((id) => region.network.groups.get(id)?.vpc !== vpc);
  refuseIf(stray, 'InvalidSecurityGroup', `The security group '${stray ?? ''}' does not exist in ${vpc}.`);
}

async function createBalancer(query: Query, region: Region): Promise<Xml> {
  const { network } = region;
  const mappings = query.structures('SubnetMappings.member');
  const subnets = [...mappings.map((mapping) => mapping.get('SubnetId')), ...query.list('Subnets.member')];
  const [subnetId = ''] = subnets;
  const allocation = mappings[0]?.get('AllocationId') ?? '';
  const groups = query.list('SecurityGroups.member');
  refuseIf(
    query.get('Type') !== 'network' || query.get('Scheme') === 'internal' || subnets.length !== 1 || !allocation,
    'InvalidConfigurationRequest',
    'The sandbox simulates only internet-facing network load balancers, in one subnet and with an Elastic IP.',
  );
  const subnet = network.subnets.get(subnetId);
  if (!subnet) throw new AwsError('SubnetNotFound', `The subnet ID '${subnetId}' is not valid.`);
  refuseIf(!network.hasGateway(subnet.vpc), 'InvalidSubnet', `VPC ${subnet.vpc} has no internet gateway.`);
  refuseIf(
    freeAddresses(region, subnetId).length < FREE_ADDRESSES_NEEDED,
    'InvalidSubnet',
    `${subnetId} must have at least ${FREE_ADDRESSES_NEEDED} free IP addresses.`,
  );
  checkGroups(region, subnet.vpc, groups);
  refuseIf(
    !network.addresses.has(allocation),
    'AllocationIdNotFound',
    `The allocation '${allocation}' does not exist.`,
  );
  refuseIf(network.addresses.get(allocation)?.nic, 'ResourceInUse', `The allocation '${allocation}' is in use.`);

  const reply = await region.forward(query);
  const [created = {}] = items(reply, 'LoadBalancers');
  const arn = text(created, 'LoadBalancerArn');
  // As on AWS, it is an interface that holds the address, the subnet and the groups.
  const description = `ELB net/${arn.split('/').slice(-2).join('/')}`;
  const nic = await createNic(region, {
    SubnetId: subnetId,
    Description: description,
    ...numbered('SecurityGroupId', groups),
  });
  await region.ec2('AssociateAddress', { AllocationId: allocation, NetworkInterfaceId: nic.id });
  const dnsName = text(created, 'DNSName');
  const balancer: Balancer = { arn, dnsName, nic, allocation, listeners: new Map(), state: 'provisioning' };
  Object.assign(nic, { balancer, groups });
  region.balancers.set(arn, balancer);
  region.after(DURATIONS.balancerProvisioning, () => {
    if (balancer.state === 'provisioning') balancer.state = 'active';
    region.changed();
  });
  return reply;
}

function showBalancers(reply: Xml, region: Region): Xml {
  for (const shown of items(reply, 'LoadBalancers')) {
    const balancer = region.balancers.get(text(shown, 'LoadBalancerArn'));
    if (!balancer) continue;
    const { allocation, state } = balancer;
    shown.State = { Code: state };
    shown.Scheme = 'internet-facing';
    const address = { AllocationId: allocation, IpAddress: region.network.addresses.get(allocation)?.ip };
    for (const zone of items(shown, 'AvailabilityZones')) zone.LoadBalancerAddresses = { member: [address] };
  }
  return reply;
}

function forgetListener(region: Region, arn: string): void {
  for (const { listeners } of region.balancers.values()) {
    for (const [port, listener] of listeners) if (listener.arn === arn) listeners.delete(port);
  }
}

async function writeListener(query: Query, region: Region): Promise<Xml> {
  const reply = await region.forward(query);
  for (const listener of items(reply, 'Listeners')) {
    const [action = {}] = items(listener, 'DefaultActions');
    const targetGroup =
      text(action, 'TargetGroupArn') || column(action, 'ForwardConfig.TargetGroups', 'TargetGroupArn').join();
    const arn = text(listener, 'ListenerArn');
    forgetListener(region, arn);
    region.balancers
      .get(text(listener, 'LoadBalancerArn'))
      ?.listeners.set(Number(text(listener, 'Port')), { arn, targetGroup });
  }
  return reply;
}

export const balancerHandlers: Handlers = {
  async CreateLoadBalancer(query, region) {
    const name = query.get('Name');
    checkName(name);
    refuseIf(name.startsWith('internal-'), 'ValidationError', `The name '${name}' cannot begin with 'internal-'.`);
    const reply = await createOnce(query, region, {
      name,
      conflict: 'DuplicateLoadBalancerName',
      exists: (earlier) => region.balancers.has(column(earlier, 'LoadBalancers', 'LoadBalancerArn').join()),
      create: () => createBalancer(query, region),
    });
    return showBalancers(reply, region);
  },

  DescribeLoadBalancers: async (query, region) => showBalancers(await region.forward(query), region),

  async DeleteLoadBalancer(query, region) {
    const balancer = region.balancers.get(query.get('LoadBalancerArn'));
    if (balancer) await checkDeletable(region, balancer.arn);
    const reply = await region.forward(query);
    if (!balancer) return reply;
    balancer.state = 'deleted';
    region.balancers.delete(balancer.arn);
    region.later(DURATIONS.balancerRelease, () => deleteNic(region, balancer.nic));
    return reply;
  },

  async SetSecurityGroups(query, region) {
    const nic = region.balancers.get(query.get('LoadBalancerArn'))?.nic;
    if (!nic) return region.forward(query);
    const groups = query.list('SecurityGroups.member');
    const message = 'A network load balancer that was created without a security group cannot be given one.';
    refuseIf(nic.groups.length === 0, 'InvalidConfigurationRequest', message);
    checkGroups(region, nic.vpc, groups);
    const reply = await region.forward(query);
    nic.groups = groups;
    return reply;
  },

  CreateListener(query, region) {
    const [arn, port] = [query.get('LoadBalancerArn'), query.get('Port')];
    const targetGroup = query.get('DefaultActions.member.1.TargetGroupArn');
    const user = balancerUsing(region, targetGroup);
    refuseIf(user && user.arn !== arn, 'TargetGroupAssociationLimit', `${targetGroup} serves another load balancer.`);
    return createOnce(query, region, {
      name: `${arn}:${port}`,
      conflict: 'DuplicateListener',
      exists: () => region.balancers.get(arn)?.listeners.has(Number(port)) ?? false,
      create: () => writeListener(query, region),
    });
  },

  ModifyListener: writeListener,

  async DeleteListener(query, region) {
    const reply = await region.forward(query);
    forgetListener(region, query.get('ListenerArn'));
    return reply;
  },

  DescribeTags(query, region) {
    const count = query.list('ResourceArns.member').length;
    refuseIf(count < 1 || count > ARNS_PER_CALL, 'ValidationError', `Name 1 to ${ARNS_PER_CALL} resources at a time.`);
    return region.forward(query);
  },
};
