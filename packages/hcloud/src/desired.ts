// What a zone of the spec consists of on Hetzner.
import { LABELS, PORTS, ROUTER_PORTS, hasControlPlanes, needsBalancer, ownerLabels } from '@taloskit/core';
import { zoneResourceName } from '@taloskit/core';
import type { Labels, ServerRole, ZoneOptions } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import type { Route, Rule, Service } from './wire.js';

export interface Desired {
  readonly name: string;
  readonly labels: Labels;
}

export interface DesiredServer extends Desired {
  readonly zone: string;
  readonly location: string;
  readonly role: ServerRole;
  readonly address: string;
  /** Absent where the choice is ours. */
  readonly type?: string;
  readonly image?: string;
}

export interface DesiredNetwork extends Desired {
  readonly range: string;
  readonly subnets: readonly string[];
  readonly route: Route;
}

export interface DesiredBalancer extends Desired {
  readonly address: string;
  readonly type?: string;
  readonly services: readonly Service[];
  readonly selectors: readonly string[];
  readonly targetCount: number;
}

export interface DesiredZone {
  readonly name: string;
  readonly location: string;
  readonly options: ZoneOptions;
  readonly network: DesiredNetwork;
  readonly firewall: Desired;
  readonly routerAddress: Desired;
  readonly balancerAddress: Desired;
  readonly placementGroup?: Desired;
  readonly balancer?: DesiredBalancer;
  /** The router first. */
  readonly servers: readonly DesiredServer[];
}

/** The network's first address, whatever the subnet. */
export const GATEWAY = '10.0.0.1';
export const NAMESERVERS = ['185.12.64.1', '185.12.64.2'];

/** Services have no labels, so a balancer's own labels list the ports that are ours. */
export const SERVICE_LABEL = 'service.taloskit/';

const ANYWHERE = ['0.0.0.0/0'];
export const ROUTER_RULES: readonly Rule[] = [
  { direction: 'in', protocol: 'udp', port: `${ROUTER_PORTS.first}-${ROUTER_PORTS.last}`, source_ips: ANYWHERE },
  { direction: 'in', protocol: 'icmp', source_ips: ANYWHERE },
];

const API_SERVICES = [
  tcpService(PORTS.kubernetes),
  // Workers answer on this port too but do not forward; only control planes serve trustd's.
  tcpService(PORTS.talos, PORTS.talos, PORTS.trustd),
  tcpService(PORTS.trustd),
];

export function isNode(role: string | undefined): boolean {
  return role === 'control-plane' || role === 'worker';
}

export function desiredZone(options: ZoneOptions): DesiredZone {
  const { pool, location, image, router, testClient } = options;
  const { cluster, zone } = pool;
  const owned = (role: string, suffix = role): Desired => ({
    name: zoneResourceName(pool, suffix),
    labels: ownerLabels({ cluster, zone: zone.name, role }),
  });
  const place = { zone: zone.name, location };
  const helper = (role: ServerRole, address: string): DesiredServer => ({ ...owned(role), ...place, role, address });
  const nodes = pool.nodes.map(({ name, role, address, type, pool: poolName }): DesiredServer => {
    const labels = ownerLabels({ cluster, zone: zone.name, role, pool: poolName });
    return { ...place, name, labels, role, address, type, image };
  });
  return {
    name: zone.name,
    location,
    options,
    network: {
      ...owned('network', ''),
      range: zone.layout.network,
      subnets: [zone.cidr, zone.layout.services, zone.layout.pods],
      route: { destination: '0.0.0.0/0', gateway: zone.router },
    },
    firewall: owned('firewall', 'router'),
    routerAddress: owned('router-address', 'router'),
    balancerAddress: owned('load-balancer-address', 'load-balancer'),
    placementGroup: hasControlPlanes(pool) ? owned('placement-group', 'control-planes') : undefined,
    balancer: needsBalancer(options) ? desiredBalancer(options, owned('load-balancer')) : undefined,
    servers: [
      { ...helper('router', zone.router), type: router?.type?.toLowerCase(), image: router?.image?.toLowerCase() },
      ...nodes,
      ...(testClient ? [helper('test-client', zone.testClient)] : []),
    ],
  };
}

function desiredBalancer({ pool, loadBalancer }: ZoneOptions, { name, labels }: Desired): DesiredBalancer {
  const { type, services: extra = [], pools } = loadBalancer || {};
  const services = [
    ...(hasControlPlanes(pool) ? API_SERVICES : []),
    ...extra.map(({ port, targetPort = port, proxyProtocol = false }) => ({
      ...tcpService(port, targetPort),
      proxyprotocol: proxyProtocol,
    })),
  ];
  const ofRole = (role: string) => `${zoneSelector(labels)},${LABELS.role}=${role}`;
  const ofPools = pools ? `,${LABELS.pool} in (${uniq(pools).sort().join(',')})` : '';
  const servesWorkers = extra.length > 0 && pools?.length !== 0;
  const targets = pool.nodes.filter(
    (node) => node.role === 'control-plane' || (servesWorkers && (pools?.includes(node.pool) ?? true)),
  );
  return {
    name,
    labels: { ...labels, ...Object.fromEntries(services.map((it) => [`${SERVICE_LABEL}${it.listen_port}`, 'tcp'])) },
    address: pool.zone.loadBalancer,
    type: type?.toLowerCase(),
    services,
    selectors: [
      ...(hasControlPlanes(pool) ? [ofRole('control-plane')] : []),
      ...(servesWorkers ? [ofRole('worker') + ofPools] : []),
    ],
    targetCount: targets.length,
  };
}

/** How each of our target selectors starts, since selectors span the whole project. */
export function zoneSelector(labels: Labels): string {
  return [LABELS.cluster, LABELS.zone].map((key) => `${key}=${labels[key] ?? ''}`).join(',');
}

function tcpService(port: number, targetPort = port, checkedPort = targetPort): Service {
  return {
    protocol: 'tcp',
    listen_port: port,
    destination_port: targetPort,
    proxyprotocol: false,
    // The shortest interval: the same count of checks delays a new target's first traffic.
    health_check: { protocol: 'tcp', port: checkedPort, interval: 3, timeout: 2, retries: 2 },
  };
}
