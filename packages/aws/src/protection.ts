// No list shows it, so it is read only for what is about to go.
import { LABELS, type ProtectionApi } from '@taloskit/cloud-kit';
import { NotYet, type CallOptions } from '@taloskit/core';
import { mayPassLater, unlessMissing } from './errors.js';
import type { Region } from './region.js';
import { ec2, elb } from './requests.js';
import { fromPairs, type Resource } from './resources.js';

/** AWS refuses to terminate an instance that has either. */
const INSTANCE_GUARDS = ['disableApiTermination', 'disableApiStop'] as const;

export function protectionApi(regionAt: (location: string) => Region): ProtectionApi<Resource> {
  const call = (options: CallOptions) => ({ ...options, when: mayPassLater });
  return {
    place: 'the AWS console',
    async read({ kind, id, region = '' }, options) {
      const { api } = regionAt(region);
      if (kind === 'server') {
        const reads = INSTANCE_GUARDS.map((Attribute) =>
          api.call(ec2('DescribeInstanceAttribute', { InstanceId: id, Attribute }), options).catch(unlessMissing),
        );
        return (await Promise.all(reads)).some((it) => it?.DisableApiTermination?.Value || it?.DisableApiStop?.Value);
      }
      const request = elb('DescribeLoadBalancerAttributes', { LoadBalancerArn: id });
      const reply = await api.call(request, options).catch(unlessMissing);
      return fromPairs(reply?.Attributes)['deletion_protection.enabled'] === 'true';
    },
    write(server, Value, options) {
      const request = ec2('ModifyInstanceAttribute', { InstanceId: server.id, DisableApiTermination: { Value } });
      return regionAt(server.region ?? '').api.call(request, call(options));
    },
    async mark(server, Value, options) {
      const region = regionAt(server.region ?? '');
      const input = { Resources: [server.id], Tags: [{ Key: LABELS.protected, Value }] };
      await region.api.call(Value === undefined ? ec2('DeleteTags', input) : ec2('CreateTags', input), call(options));
      const shows = ({ id, labels }: Pick<Resource, 'id' | 'labels'>) =>
        id === server.id && labels[LABELS.protected] === Value;
      await region.watch(server, (found) => found.some(shows) || new NotYet('its tag is not listed yet'), options);
    },
  };
}
