// Nodes, routers and test clients, and their successors.
import { isRetiring, type PlanInput, type ServerSpec, type Wanted } from '@taloskit/cloud-kit';
import { TaloskitError, type CallOptions, type Secret } from '@taloskit/core';
import { serverRef, successorRef, type Ref } from '@taloskit/engine';
import type { Choices } from './choices.js';
import { sharedOf } from './desired.js';
import { serverFixes } from './drift.js';
import { labelOf, liveOf, type LiveOf, type Site } from './inventory.js';
import type { Project } from './project.js';
import type { BootImage } from './snapshots.js';
import { successorIdentity, successorName } from './successors.js';
import { wanted } from './wanted.js';
import type { LiveServer } from './wire.js';

export interface Making extends PlanInput<Choices> {
  readonly project: Project;
  readonly sshKey: Wanted<LiveOf<'ssh_keys'>>;
  /** These three are by server name, for those that will be made. */
  readonly userData: ReadonlyMap<string, Secret>;
  readonly images: ReadonlyMap<string, BootImage>;
  readonly inHand: ReadonlyMap<string, LiveOf<'servers'>>;
  /** The removals of successors that are no longer wanted. */
  readonly spare: readonly Ref[];
}

export function wantedServer(spec: ServerSpec, site: Site, making: Making): Wanted {
  const { name, role, address } = spec;
  const { live, router } = site;
  const { project, facts } = making;
  const { network, firewall, routerAddress } = sharedOf(site);
  const successor = making.inHand.get(name);
  const surroundings = () => ({
    network: live.find('network', network.name)?.details,
    address: live.find('address', routerAddress.name)?.details,
    firewall: live.find('firewall', firewall.name)?.details,
  });
  const diff = (server: LiveServer) => serverFixes(spec, server, surroundings());
  const needs = [
    ...(successor ? [] : orderNeeds(spec, site, making)),
    ...(role === 'router' ? [firewall] : []),
    // Its first boot installs a package.
    ...(role === 'test-client' && router ? [serverRef(router.name)] : []),
  ];
  const ofRouter = () => ({
    start_after_create: true,
    public_net: { enable_ipv4: true, enable_ipv6: false, ipv4: surroundings().address?.id },
    firewalls: [{ firewall: surroundings().firewall?.id }],
  });

  const server = wanted(project, site, 'servers', {
    ...spec,
    label: labelOf(role),
    summary: `${facts.orders.get(name)?.type.name ?? spec.type ?? 'a server'} at ${address}`,
    obstacle: facts.shortages.get(name),
    // The network holds the record, and control planes without one count as bootstrapped.
    dependsOn: [network, ...(live.find('server', name) ? [] : needs)],
    body: () => ({ ...orderBody(spec, site, making), ...(role === 'router' && ofRouter()) }),
    diff,
    onceMade(made) {
      if (isRetiring(made)) {
        const hint = 'Run the same command again.';
        throw new TaloskitError(`The old server ${name} is still being removed.`, { code: 'conflict', hint });
      }
      // Hetzner answers before it starts a router, which it does by itself.
      return role === 'router' && made.status !== 'off' ? { ...made, status: 'running' } : made;
    },
  });
  if (!successor) return server;
  const takeOver = async (options: CallOptions) => {
    await project.update('servers', successor.details, diff, options);
    live.add(liveOf('servers', { ...successor.details, name, labels: spec.labels }));
  };
  return { ...server, create: takeOver };
}

/** For the servers that are to be replaced, and have none in hand. */
export function wantedSuccessors(site: Site, making: Making): Wanted[] {
  const { project, facts, userData, inHand } = making;
  return site.servers.flatMap((spec): Wanted[] => {
    const { name, zone } = spec;
    const [obstacle, found] = [facts.shortages.get(name), inHand.get(name)];
    if (!site.live.find('server', name) || found || !(obstacle ?? facts.orders.has(name))) return [];
    const create = (options: CallOptions) => {
      const identity = successorIdentity(spec, userData.get(name)?.reveal() ?? '');
      return project.create('servers', { ...identity, ...orderBody(spec, site, making) }, options);
    };
    return [{ ...successorRef(name), zone, obstacle, dependsOn: orderNeeds(spec, site, making), create }];
  });
}

const groupOf = ({ role }: ServerSpec, site: Site) =>
  role === 'control-plane' ? sharedOf(site).placementGroup : undefined;

function orderNeeds(spec: ServerSpec, site: Site, { facts, images, sshKey, spare }: Making): Ref[] {
  if (!facts.orders.has(spec.name)) return [];
  // An outdated successor holds the name, and perhaps the last of the quota.
  const outdated = spare.filter(({ name }) => name === successorName(spec));
  return [images.get(spec.name)?.build, sshKey, groupOf(spec, site), ...outdated].filter((ref) => ref !== undefined);
}

/** It names no network, as Hetzner would pick the address. The server is made stopped, attached, then started. */
function orderBody(spec: ServerSpec, site: Site, { facts, images, userData, sshKey }: Making) {
  const group = groupOf(spec, site);
  return {
    location: spec.location,
    server_type: facts.orders.get(spec.name)?.type.name,
    image: String(images.get(spec.name)?.id),
    user_data: userData.get(spec.name)?.reveal(),
    ssh_keys: [sshKey.live?.details.name ?? sshKey.name],
    start_after_create: false,
    public_net: { enable_ipv4: false, enable_ipv6: false },
    placement_group: group && site.live.find('placement group', group.name)?.details.id,
  };
}
