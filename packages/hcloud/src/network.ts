// What is inside a network.
import { isRetiring, type Named, type PlanInput, type ServerSpec, type Wanted } from '@taloskit/cloud-kit';
import { Secret, TaloskitError } from '@taloskit/core';
import { encodeRecord, serverRef } from '@taloskit/engine';
import type { Choices } from './choices.js';
import { ROUTER_RULES, sharedOf } from './desired.js';
import { firewallFixes, identityFixes, networkFixes, serverFixes, subnet } from './drift.js';
import { wantedBalancer } from './edge.js';
import { labelOf, type LiveOf, type Site } from './inventory.js';
import type { Project } from './project.js';
import type { BootImage } from './snapshots.js';
import { wanted } from './wanted.js';

interface Input extends PlanInput<Choices> {
  readonly project: Project;
  readonly sshKey: Wanted<LiveOf<'ssh_keys'>>;
  /** These two are by server name, for those that will be made. */
  readonly userData: ReadonlyMap<string, Secret>;
  readonly images: ReadonlyMap<string, BootImage>;
}

export function wantedNetwork(site: Site, input: Input): Wanted[] {
  const { project, record, facts } = input;
  const { network, firewall, placementGroup } = sharedOf(site);
  const networkZone = facts.catalog.locations.find(({ name }) => name === site.home.location)?.network_zone ?? '';
  const router = site.router && site.live.find('server', site.router.name);
  const group = (identity: Named) =>
    wanted(project, site, 'placement_groups', {
      ...identity,
      body: () => ({ type: 'spread' }),
      diff: (live) => identityFixes(identity, live),
    });
  return [
    wanted(project, site, 'networks', {
      name: network.name,
      labels: { ...network.labels, ...encodeRecord(record) },
      summary: site.zones.map(({ pool }) => pool.zone.cidr).join(', '),
      body: () => ({
        ip_range: network.range,
        subnets: network.subnets.map((range) => subnet(range, networkZone)),
        routes: [network.route],
      }),
      diff: (live) => networkFixes(network, live, { record, networkZone }),
    }),
    wanted(project, site, 'firewalls', {
      ...firewall,
      summary: 'WireGuard and ICMP',
      body: () => ({ rules: ROUTER_RULES }),
      diff: (live) => firewallFixes(firewall, live, isRetiring(router) ? undefined : router?.details),
      // A new firewall goes on a router that already exists; a new router takes it at creation.
      onceMade: (made) => made,
    }),
    ...(placementGroup ? [group(placementGroup)] : []),
    ...wantedBalancer(project, site, facts),
    ...site.servers.map((spec) => wantedServer(spec, site, input)),
  ];
}

function wantedServer(spec: ServerSpec, site: Site, input: Input): Wanted {
  const { name, role, address } = spec;
  const { live, router } = site;
  const { network, firewall, placementGroup, routerAddress } = sharedOf(site);
  const [order, image] = [input.facts.orders.get(name), input.images.get(name)];
  const publicAddress = () => live.find('address', routerAddress.name)?.details;
  const group = role === 'control-plane' ? placementGroup : undefined;
  const needs = [
    image?.build,
    input.sshKey,
    role === 'router' ? firewall : group,
    // Its first boot installs a package.
    role === 'test-client' && router && serverRef(router.name),
  ];
  // A private server names no network, as Hetzner would pick the address. It is made stopped, attached, then started.
  const ofRouter = () => ({
    public_net: { enable_ipv4: true, enable_ipv6: false, ipv4: publicAddress()?.id },
    firewalls: [{ firewall: live.find('firewall', firewall.name)?.details.id }],
  });
  const ofPrivateServer = () => ({
    start_after_create: false,
    public_net: { enable_ipv4: false, enable_ipv6: false },
    placement_group: group && live.find('placement group', group.name)?.details.id,
  });

  return wanted(input.project, site, 'servers', {
    ...spec,
    label: labelOf(role),
    summary: `${order?.type.name ?? ''} at ${address}`,
    // The network holds the record, and control planes without one count as bootstrapped.
    dependsOn: [network, ...(live.find('server', name) ? [] : needs.filter((ref) => !!ref))],
    body: () => ({
      location: spec.location,
      server_type: order?.type.name,
      image: String(image?.id),
      user_data: input.userData.get(name)?.reveal(),
      ssh_keys: [input.sshKey.live?.details.name ?? input.sshKey.name],
      ...(role === 'router' ? ofRouter() : ofPrivateServer()),
    }),
    diff: (server) =>
      serverFixes(spec, server, { network: live.find('network', network.name)?.details, address: publicAddress() }),
    onceMade(server) {
      if (isRetiring(server)) {
        const hint = 'Run the same command again.';
        throw new TaloskitError(`The old server ${name} is still being removed.`, { code: 'conflict', hint });
      }
      // Hetzner answers before it starts a router, which it does by itself.
      return role === 'router' && server.status !== 'off' ? { ...server, status: 'running' } : server;
    },
  });
}
