import { API_PORTS, ROUTER_PORTS, type Blueprint } from '@taloskit/cloud-kit';
import { PORTS, STAND_IN_ADDRESS, type Platforms } from '@taloskit/core';
import { difference } from 'es-toolkit/array/difference';
import { uniq } from 'es-toolkit/array/uniq';
import { ANYWHERE, covers, type Zone } from './zone.js';

/** AWS's default quota, for each direction. */
export const RULES_PER_GROUP = 60;

type GroupRole = 'control-plane' | 'worker' | 'router' | 'load-balancer';

export interface Rule {
  /** "tcp", "udp", or "-1" for all traffic, which has no ports. */
  readonly protocol: string;
  readonly from?: number;
  readonly to?: number;
  readonly range: string;
  /** It comes from `allowedSources`. */
  readonly listed?: boolean;
}

export interface GroupRules {
  readonly role: GroupRole;
  readonly rules: readonly Rule[];
  /** The exact rules were too many, so wider ones stand in. */
  readonly widened: boolean;
}

/** An address that the cluster's own traffic comes from. */
interface Peer {
  readonly zone: string;
  readonly range: string;
  readonly reserved: boolean;
}

export function clusterPeers(platforms: Platforms): Peer[] {
  return Object.entries(platforms).flatMap(([zone, { router, publicAddresses = {} }]) =>
    Object.entries(router ? { [`${zone}'s router`]: router } : publicAddresses).map(([owner, address]) => {
      const reserved = address !== STAND_IN_ADDRESS;
      // Stand-ins are told apart, so that they count against the quota before anything is reserved.
      return { zone, reserved, range: reserved ? `${address}/32` : `the address of ${owner}` };
    }),
  );
}

const open = (protocol: string, ranges: readonly string[], from: number, to = from): Rule[] =>
  ranges.map((range) => ({ protocol, from, to, range }));

/** What each of the zone's groups admits. A result may still exceed the quota. */
export function groupRules(network: Blueprint<Zone>, peers: readonly Peer[]): GroupRules[] {
  const roles: GroupRole[] = ['control-plane', 'worker'];
  if (network.router) roles.push('router');
  if (network.balancer) roles.push('load-balancer');
  return roles.map((role) => {
    const exact = rulesOf(network, { role, peers, widened: false });
    const widened = exact.length > RULES_PER_GROUP;
    return { role, widened, rules: widened ? rulesOf(network, { role, peers, widened }) : exact };
  });
}

function rulesOf(
  { home: zone, balancer, hasControlPlanes: servesApis }: Blueprint<Zone>,
  { role, peers, widened }: { role: GroupRole; peers: readonly Peer[]; widened: boolean },
): Rule[] {
  const services = balancer?.services.filter((service) => service.role === 'worker') ?? [];
  const inside = { protocol: '-1', range: zone.pool.zone.cidr };
  // A zone's own nodes reach each other's WireGuard at their private addresses.
  const elsewhere = widened ? [ANYWHERE] : peers.filter((peer) => peer.zone !== zone.name).map(({ range }) => range);
  const wireguard = open('udp', elsewhere, PORTS.wireguard);
  const fromBalancer = (ports: readonly number[]) =>
    uniq(ports).flatMap((port) => open('tcp', [zone.publicRange], port));
  switch (role) {
    case 'router':
      return [inside, ...open('udp', elsewhere, ROUTER_PORTS.first, ROUTER_PORTS.last)];
    case 'load-balancer':
      return [
        ...(servesApis ? apiRules(zone, peers, widened) : []),
        ...services.flatMap(({ port }) => open('tcp', [ANYWHERE], port)),
      ];
    case 'worker':
      return [inside, ...wireguard, ...fromBalancer(services.map(({ targetPort }) => targetPort))];
    case 'control-plane':
      if (!servesApis) return [inside, ...wireguard];
      return [inside, ...wireguard, ...(zone.public ? apiRules(zone, peers, widened) : fromBalancer(API_PORTS))];
  }
}

/** The allow-list opens the Kubernetes and Talos APIs. The cluster itself also reaches trustd. */
function apiRules({ allowedSources }: Zone, peers: readonly Peer[], widened: boolean): Rule[] {
  const listed = (from: number, to?: number) =>
    open('tcp', allowedSources, from, to).map((rule) => ({ ...rule, listed: true }));
  const isListed = ({ range, reserved }: Peer) =>
    allowedSources.some((source) => source === ANYWHERE || (reserved && covers(source, range)));
  if (widened) {
    const unlisted = peers.filter((peer) => !isListed(peer)).map(({ range }) => range);
    const own = open('tcp', unlisted, PORTS.kubernetes, PORTS.trustd);
    return [...listed(PORTS.kubernetes), ...listed(PORTS.talos, PORTS.trustd), ...own];
  }
  // The cluster's rules stand even where the list covers them, so that editing the list changes only its own.
  const own = peers.map(({ range }) => range);
  return [
    ...listed(PORTS.kubernetes),
    ...listed(PORTS.talos),
    ...open('tcp', difference(own, allowedSources), PORTS.kubernetes),
    ...open('tcp', own, PORTS.talos, PORTS.trustd),
  ];
}
