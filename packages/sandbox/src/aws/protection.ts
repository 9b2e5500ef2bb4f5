// moto keeps the settings, but is told of a stop or termination too late to refuse it, and never refuses for a balancer.
import { refuseIf } from './query.js';
import type { Region } from './region.js';
import { items, text } from './xml.js';

const BALANCER_KEY = 'deletion_protection.enabled';

async function checkAttribute(region: Region, id: string, Attribute: string, verb: string): Promise<void> {
  const reply = await region.ec2('DescribeInstanceAttribute', { InstanceId: id, Attribute });
  const message = `The instance '${id}' may not be ${verb}. Modify its '${Attribute}' attribute.`;
  refuseIf(text(reply, `${Attribute}.value`) === 'true', 'OperationNotPermitted', message);
}

export const checkStoppable = (region: Region, id: string) => checkAttribute(region, id, 'disableApiStop', 'stopped');

/** Stop protection prevents a termination too. */
export async function checkTerminable(region: Region, id: string): Promise<void> {
  for (const name of ['disableApiTermination', 'disableApiStop']) await checkAttribute(region, id, name, 'terminated');
}

export async function checkDeletable(region: Region, arn: string): Promise<void> {
  const attributes = items(await region.elb('DescribeLoadBalancerAttributes', { LoadBalancerArn: arn }), 'Attributes');
  const isProtected = attributes.some((each) => text(each, 'Key') === BALANCER_KEY && text(each, 'Value') === 'true');
  refuseIf(isProtected, 'OperationNotPermitted', `Load balancer '${arn}' has deletion protection enabled.`);
}

export function setProtection(region: Region, id: string, isProtected: boolean): Promise<unknown> {
  const value = String(isProtected);
  if (!region.balancers.has(id)) {
    return region.ec2('ModifyInstanceAttribute', { InstanceId: id, 'DisableApiTermination.Value': value });
  }
  const attribute = { 'Attributes.member.1.Key': BALANCER_KEY, 'Attributes.member.1.Value': value };
  return region.elb('ModifyLoadBalancerAttributes', { LoadBalancerArn: id, ...attribute });
}
