// Creates and mends what is inside a zone.
import { TaloskitError, encodeRecord, routerCloudInit, testClientCloudInit } from '@taloskit/core';
import type { CallOptions, ClusterRecord, Secret, Step } from '@taloskit/core';
import type { Choices, Order } from './choices.js';
import { GATEWAY, NAMESERVERS, ROUTER_RULES, type DesiredServer } from './desired.js';
import { firewallFixes, identityFixes, isRetiring, networkFixes, serverFixes, subnet } from './drift.js';
import type { Edge } from './edge-steps.js';
import type { Pair, ZoneState } from './live.js';
import type { Project } from './project.js';
import { changeOf, fieldsOf, provision, stepId, type Provision } from './steps.js';
import type { Firewall, Image, LiveServer, Network, Resource } from './wire.js';

/** What all zones of a plan share. */
export interface Supplies {
  readonly project: Project;
  readonly record: ClusterRecord;
  readonly choices: Choices;
  readonly sshKey: Provision<Resource>;
  /** By node name, for those that will be made. */
  readonly userData: ReadonlyMap<string, Secret>;
  /** By server name, for those that will be made. */
  readonly images: ReadonlyMap<string, Provision<Image>>;
  networkZone(location: string): string;
}

interface Site extends Supplies {
  readonly zone: ZoneState;
  readonly edge: Edge;
  readonly network: Provision<Network>;
  readonly firewall: Provision<Firewall>;
  readonly group?: Provision<Resource>;
}

export function planZone(zone: ZoneState, edge: Edge, supplies: Supplies): { steps: Step[]; cleanup: Step[] } {
  const { project, record, choices } = supplies;
  const { desired } = zone;
  const networkZone = supplies.networkZone(desired.location);
  const network = provision(project, 'networks', {
    desired: { ...desired.network, labels: { ...desired.network.labels, ...encodeRecord(record) } },
    live: zone.network,
    summary: desired.options.pool.zone.cidr,
    body: () => ({
      ip_range: desired.network.range,
      subnets: desired.network.subnets.map((range) => subnet(range, networkZone)),
      routes: [desired.network.route],
    }),
    fixes: (live) => networkFixes(desired.network, live, { record, networkZone }),
  });
  const firewall = provision(project, 'firewalls', {
    desired: desired.firewall,
    live: zone.firewall,
    summary: 'WireGuard and ICMP',
    body: () => ({ rules: ROUTER_RULES }),
    fixes: (live) => firewallFixes(desired.firewall, live, zone.servers[0]?.live),
  });
  const { placementGroup } = desired;
  const group =
    placementGroup &&
    provision(project, 'placement_groups', {
      desired: placementGroup,
      live: zone.placementGroup,
      body: () => ({ type: 'spread' }),
      fixes: (live) => identityFixes(placementGroup, live),
    });
  // A new firewall goes on a router that already exists; a new router takes it at creation.
  const firewallSteps = firewall.steps.map((step) => ({
    ...step,
    async run(options: CallOptions) {
      if (zone.firewall) return step.run(options);
      const fixes = (live: Firewall) => firewallFixes(desired.firewall, live, zone.servers[0]?.live);
      return project.converge('firewalls', await firewall.get(options), fixes, options);
    },
  }));

  const site = { ...supplies, zone, edge, network, firewall, group };
  const { steps: edgeSteps, cleanup } = edge.plan(network, choices);
  const serverSteps = zone.servers.flatMap((pair) => serverStep(pair, site) ?? []);
  return {
    steps: [...network.steps, ...firewallSteps, ...(group?.steps ?? []), ...edgeSteps, ...serverSteps],
    cleanup,
  };
}

function serverStep({ desired, live }: Pair, site: Site): Step | undefined {
  const { project, zone, network, edge } = site;
  const fixesFor = async (options: CallOptions) => {
    const address = desired.role === 'router' ? await edge.routerAddress.get(options) : undefined;
    const context = { network: await network.get(options), address };
    return (server: LiveServer) => serverFixes(desired, server, context);
  };

  if (live) {
    const fields = fieldsOf(serverFixes(desired, live, { network: zone.network, address: zone.routerAddress }));
    if (fields.length === 0) return undefined;
    return {
      change: changeOf('update', 'servers', desired, { fields }),
      after: [network.id],
      run: async (options) => project.mend('servers', live, await fixesFor(options), options),
    };
  }

  const [order, image] = [site.choices.orders.get(desired.name), site.images.get(desired.name)];
  if (!order || !image) throw new Error(`Nothing was chosen for ${desired.name}.`);
  return {
    change: changeOf('create', 'servers', desired, { summary: `${order.type.name} at ${desired.address}` }),
    after: [image.id, site.sshKey.id, ...prerequisites(desired, site)],
    async run(options) {
      const fixes = await fixesFor(options);
      const server = await project.create('servers', await serverBody(order, image, site, options), options);
      if (isRetiring(server)) {
        const hint = 'Run the same command again.';
        throw new TaloskitError(`The old server ${server.name} is still being removed.`, { code: 'conflict', hint });
      }
      // The answer to the request is from before the router's own start.
      const started = desired.role === 'router' && server.status !== 'off';
      await project.converge('servers', started ? { ...server, status: 'running' } : server, fixes, options);
    },
  };
}

function prerequisites({ role }: DesiredServer, { zone, network, firewall, group }: Site): string[] {
  return [
    // A new network takes one instant request, and holds the record: control planes without one count as bootstrapped.
    network.id,
    ...(role === 'router' ? [firewall.id] : []),
    ...(role === 'control-plane' && group ? [group.id] : []),
    // Its first boot installs a package.
    ...(role === 'test-client' ? zone.desired.servers.slice(0, 1).map((router) => stepId('servers', router)) : []),
  ];
}

/** Names no network, as Hetzner would pick the address. So a private server is made stopped, attached, then started. */
async function serverBody({ desired, type }: Order, image: Provision<Image>, site: Site, options: CallOptions) {
  const { name, labels, location, role } = desired;
  const common = {
    name,
    labels,
    location,
    server_type: type.name,
    image: String((await image.get(options)).id),
    ssh_keys: [(await site.sshKey.get(options)).name],
  };
  if (role === 'router') {
    return {
      ...common,
      user_data: routerCloudInit(site.zone.desired.options.pool.zone.cidr),
      public_net: { enable_ipv4: true, enable_ipv6: false, ipv4: (await site.edge.routerAddress.get(options)).id },
      firewalls: [{ firewall: (await site.firewall.get(options)).id }],
    };
  }
  return {
    ...common,
    user_data:
      role === 'test-client'
        ? testClientCloudInit({ gateway: GATEWAY, nameservers: NAMESERVERS })
        : site.userData.get(name)?.reveal(),
    start_after_create: false,
    public_net: { enable_ipv4: false, enable_ipv6: false },
    placement_group: role === 'control-plane' ? (await site.group?.get(options))?.id : undefined,
  };
}
