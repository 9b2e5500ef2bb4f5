// Where packets can go, from the route tables, gateways and security groups as they are now.
import type { Attachment } from '../hosts.js';
import { hostOf, inRange } from './network.js';
import type { Nic, Region } from './region.js';

export interface Flow {
  readonly protocol: 'tcp' | 'udp';
  readonly port: number;
  /** The address at the other end. */
  readonly peer: string;
}

const PROTOCOL_NUMBERS = { tcp: '6', udp: '17' };
const TO_THE_INTERNET: Flow = { protocol: 'tcp', port: 443, peer: '192.0.2.200' };

export function allows(region: Region, nic: Nic, direction: 'ingress' | 'egress', { protocol, port, peer }: Flow) {
  // A rule that names a group matches only the private addresses of its members.
  const peerGroups = region.nicAt(nic.vpc, peer)?.groups ?? [];
  return nic.groups
    .flatMap((id) => region.network.groups.get(id)?.[direction] ?? [])
    .filter(
      (rule) =>
        rule.protocol === '-1' ||
        ([protocol, PROTOCOL_NUMBERS[protocol]].includes(rule.protocol) && rule.from <= port && port <= rule.to),
    )
    .some(
      ({ ranges, groups }) =>
        ranges.some((range) => inRange(peer, range)) || groups.some((id) => peerGroups.includes(id)),
    );
}

export function publicIpOf(region: Region, nic: Nic): string | undefined {
  return region.network.elasticIpOf(nic.id)?.ip ?? nic.assignedPublicIp;
}

/** The interface's public address, if its subnet's default route leads to the VPC's gateway. */
export function routedPublicIp(region: Region, nic: Nic): string | undefined {
  const { network } = region;
  const address = publicIpOf(region, nic);
  return address && network.gateways.get(network.defaultRoute(nic.subnet) ?? '') === nic.vpc ? address : undefined;
}

export function attachmentOf(region: Region, nic: Nic): Attachment | undefined {
  const subnet = region.network.subnets.get(nic.subnet);
  if (!subnet) return undefined;
  const router = region.nicOf(region.network.defaultRoute(nic.subnet) ?? '');
  const forwards =
    router && !router.sourceDestCheck && [nic, router].every((hop) => allows(region, hop, 'egress', TO_THE_INTERNET));
  return {
    network: nic.vpc,
    address: nic.address,
    gateway: hostOf(subnet.range, 1),
    defaultRouteByDhcp: true,
    natRouter: forwards ? router.instance?.host : undefined,
  };
}
