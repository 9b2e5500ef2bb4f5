// Sorts what carries the cluster's label into zones, and pairs it with the spec.
import { LABELS, STAND_IN_ADDRESS, decodeRecord, groupBy } from '@taloskit/core';
import type { CallOptions, Inventory, Platforms, Server, ServerRole } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { GATEWAY, NAMESERVERS, isNode, type Desired, type DesiredServer, type DesiredZone } from './desired.js';
import { isRetiring } from './drift.js';
import { Project } from './project.js';
import type { Address, Balancer, Firewall, Kinds, LiveServer, Network, Resource } from './wire.js';

export const PROVIDER = 'hcloud';

export const OBSERVED_KINDS = [
  'servers',
  'load_balancers',
  'firewalls',
  'primary_ips',
  'placement_groups',
  'networks',
] as const;

export type Owned = { readonly [K in (typeof OBSERVED_KINDS)[number]]: readonly Kinds[K][] };

export interface Pair {
  readonly desired: DesiredServer;
  readonly live?: LiveServer;
}

/** A zone of the spec, with what exists of it. */
export interface ZoneState {
  readonly desired: DesiredZone;
  readonly network?: Network;
  readonly firewall?: Firewall;
  readonly routerAddress?: Address;
  readonly balancerAddress?: Address;
  readonly placementGroup?: Resource;
  readonly balancer?: Balancer;
  readonly servers: readonly Pair[];
}

export interface State {
  readonly owned: Owned;
  readonly zones: readonly ZoneState[];
}

export async function listOwned(project: Project, options: CallOptions): Promise<Owned> {
  const lists = OBSERVED_KINDS.map(async (kind) => {
    const found = await project.owned(kind, options);
    return [kind, found.filter((it) => roleOf(it) !== 'lock')];
  });
  return Object.fromEntries(await Promise.all(lists)) as Owned;
}

export function roleOf({ labels }: Desired): string | undefined {
  return labels[LABELS.role];
}

export function zoneOf({ labels }: Desired): string | undefined {
  return labels[LABELS.zone];
}

/** Pairs by name, or else by labels or address, so that renaming something by hand never costs it its life. */
export function stateOf(zones: readonly DesiredZone[], owned: Owned): State {
  const finder = <T extends Resource>(resources: readonly T[]) => {
    const byName = new Map(resources.map((it) => [it.name, it]));
    const byRole = new Map(resources.map((it) => [`${zoneOf(it) ?? ''}/${roleOf(it) ?? ''}`, it]));
    return (desired: Desired | undefined) =>
      desired &&
      (byName.get(desired.name) ??
        byRole.get(`${desired.labels[LABELS.zone] ?? ''}/${desired.labels[LABELS.role] ?? ''}`));
  };
  const [network, firewall, address] = [finder(owned.networks), finder(owned.firewalls), finder(owned.primary_ips)];
  const [group, balancerFor] = [finder(owned.placement_groups), finder(owned.load_balancers)];

  const servers = owned.servers.filter(({ status }) => status !== 'deleting');
  const wantedNames = new Set(zones.flatMap((zone) => zone.servers.map(({ name }) => name)));
  const byName = new Map(servers.map((it) => [it.name, it]));
  const renamed = new Map(
    servers
      .filter(({ name }) => !wantedNames.has(name))
      .flatMap((server) => server.private_net.map(({ ip }) => [`${zoneOf(server) ?? ''}/${ip}`, server] as const)),
  );

  const states = zones.map((desired): ZoneState => {
    const balancer = balancerFor(desired.balancer);
    const reserved = desired.balancer && address(desired.balancerAddress);
    const reported = balancer?.public_net.ipv4.ip;
    return {
      desired,
      network: network(desired.network),
      firewall: firewall(desired.firewall),
      routerAddress: address(desired.routerAddress),
      // A balancer that came with an address of its own leaves ours unused.
      balancerAddress: reported && reported !== reserved?.ip ? undefined : reserved,
      placementGroup: group(desired.placementGroup),
      balancer,
      servers: desired.servers.map((server) => ({
        desired: server,
        live: byName.get(server.name) ?? renamed.get(`${server.zone}/${server.address}`),
      })),
    };
  });
  return { owned, zones: states };
}

/** The nodes, routers and test clients, by Hetzner's id. The spec outranks labels, which anyone can edit. */
export function serversOf({ owned, zones }: State): Map<number, Server> {
  const wanted = new Map(zones.flatMap(({ servers }) => servers.map(({ live, desired }) => [live?.id, desired])));
  const networks = new Set(owned.networks.map(({ id }) => id));
  const entries = owned.servers.flatMap((live): [number, Server][] => {
    const { name, zone, role } = wanted.get(live.id) ?? { name: live.name, zone: zoneOf(live), role: roleOf(live) };
    if (live.status === 'deleting' || zone === undefined || !isServerRole(role)) return [];
    const server = {
      id: String(live.id),
      name,
      provider: PROVIDER,
      location: live.location.name,
      zone,
      role,
      address: live.private_net.find(({ network }) => networks.has(network))?.ip,
      type: live.server_type.name,
      running: live.status === 'running',
      retiring: isRetiring(live),
    };
    return [[live.id, server]];
  });
  return new Map(entries);
}

function isServerRole(role: string | undefined): role is ServerRole {
  return isNode(role) || role === 'router' || role === 'test-client';
}

export function inventoryOf(state: State): Inventory {
  const { owned } = state;
  const servers = [...serversOf(state).values()].sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
  const withControlPlanes = new Set(servers.filter(({ role }) => role === 'control-plane').map(({ zone }) => zone));
  const specZones = new Map<Resource | undefined, string>(
    state.zones.flatMap(({ desired, network, balancer }) => [network, balancer].map((it) => [it, desired.name])),
  );
  const home = (resource: Resource) => specZones.get(resource) ?? zoneOf(resource);
  const [networks, balancers] = [groupBy(owned.networks, home), groupBy(owned.load_balancers, home)];
  const others = OBSERVED_KINDS.flatMap((kind) =>
    kind === 'servers' ? [] : owned[kind].flatMap((it) => home(it) ?? []),
  );
  const zones = uniq([...servers.map(({ zone }) => zone), ...others])
    .sort()
    .map((name) => {
      const [network] = networks.get(name) ?? [];
      const addresses = (balancers.get(name) ?? []).flatMap(({ public_net }) => public_net.ipv4.ip ?? []);
      return {
        name,
        provider: PROVIDER,
        record: network && decodeRecord(network.labels, `network ${network.name}`),
        endpoints: withControlPlanes.has(name) ? addresses : [],
      };
    });
  return { zones, servers };
}

export function platformsOf(zones: readonly ZoneState[], installer: string): Platforms {
  const entries = zones.map(({ desired, routerAddress, balancerAddress, balancer }) => {
    const endpoint = balancer?.public_net.ipv4.ip ?? balancerAddress?.ip;
    const platform = {
      reserved: routerAddress !== undefined && (!desired.balancer || endpoint !== undefined),
      ...(desired.balancer && { endpoint: endpoint ?? STAND_IN_ADDRESS }),
      router: routerAddress?.ip ?? STAND_IN_ADDRESS,
      gateway: GATEWAY,
      nameservers: NAMESERVERS,
      installDisk: '/dev/sda',
      installer,
      metadataReachableByPods: true,
    };
    return [desired.name, platform] as const;
  });
  return Object.fromEntries(entries);
}
