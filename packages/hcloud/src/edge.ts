// A network's public side: its addresses and its load balancer.
import type { Wanted } from '@taloskit/cloud-kit';
import { TaloskitError } from '@taloskit/core';
import { balancerFixes } from './balancer-drift.js';
import type { Choices } from './choices.js';
import { sharedOf, type DesiredBalancer } from './desired.js';
import { addressFixes, type Fix } from './drift.js';
import { liveOf, type LiveOf, type Site } from './inventory.js';
import type { Project } from './project.js';
import { wanted } from './wanted.js';
import type { BalancerType } from './wire.js';

/** False where the balancer came with an address of its own, which leaves ours unused. */
export function usesReservedAddress({ balancer, live }: Site): boolean {
  if (!balancer) return false;
  const [found, reserved] = [live.find('load balancer', balancer.name), live.find('address', balancer.name)];
  if (!found) return true;
  return reserved !== undefined && [undefined, reserved.publicAddress].includes(found.publicAddress);
}

/** The balancer is made along with them, since only its own report of its address is sure. */
export function wantedAddresses(project: Project, site: Site, { balancerTypes }: Choices): Wanted[] {
  const { routerAddress, balancerAddress, balancer } = sharedOf(site);
  const { location } = site.home;
  const addresses = [routerAddress, ...(usesReservedAddress(site) ? [balancerAddress] : [])].map((identity) =>
    wanted(project, site, 'primary_ips', {
      ...identity,
      summary: `IPv4 in ${location}`,
      body: () => ({ type: 'ipv4', location, auto_delete: false }),
      diff: (live) => addressFixes(identity, live),
    }),
  );
  const type = balancerTypes.get(site.name);
  if (!balancer || !type || site.live.find('load balancer', balancer.name)) return addresses;
  const ports = balancer.services.map(({ listen_port }) => listen_port).join(', ');
  const creation: Wanted = {
    kind: balancer.kind,
    name: balancer.name,
    zone: site.name,
    dependsOn: [balancerAddress],
    summary: `${type.name} at ${balancer.address} for ${ports}`,
    // Every node waits for this, but only for the address.
    create: (options) =>
      project.create('load_balancers', bodyOf(site, balancer, type), options, (it) => Boolean(it.public_net.ipv4.ip)),
  };
  return [...addresses, creation];
}

/** Names no network, as Hetzner would pick the private address. */
function bodyOf({ home: { location }, live }: Site, { name, labels, services }: DesiredBalancer, type: BalancerType) {
  const ipv4 = live.find('address', name)?.details.id;
  return { name, labels, location, services, load_balancer_type: type.name, public_net: { ipv4 } };
}

/** Connects and mends the balancer, once it exists. */
export function wantedBalancer(project: Project, site: Site, { balancerTypes }: Choices): Wanted[] {
  const { balancer, network } = sharedOf(site);
  const live = balancer && site.live.find('load balancer', balancer.name);
  const type = balancerTypes.get(site.name);
  if (!balancer || !live || !type) return [];
  const reserved = usesReservedAddress(site) ? site.live.find('address', balancer.name)?.publicAddress : undefined;
  const connection: Wanted<LiveOf<'load_balancers'>, Fix> = {
    kind: live.kind,
    name: live.name,
    zone: site.name,
    live,
    dependsOn: [network],
    diff: ({ details }) =>
      balancerFixes(balancer, details, { network: site.live.find('network', network.name)?.details, type }),
    async update({ details }, diff, options) {
      // A creation that was left to run may have failed since.
      const found =
        (await project.settled('load_balancers', details, options)) ??
        (await project.create('load_balancers', bodyOf(site, balancer, type), options));
      const { ip } = found.public_net.ipv4;
      if (reserved && ip && ip !== reserved) {
        throw new TaloskitError(`Load balancer ${found.name} was given ${ip}, not its reserved address ${reserved}.`, {
          code: 'conflict',
          hint: 'Run the same command again, so that machine configs name the new address.',
        });
      }
      await project.applyFixes('load_balancers', found, (it) => diff(liveOf('load_balancers', it)), options);
    },
  };
  return [connection];
}
