import { STAND_IN_ADDRESS, parseVersion, type TalosImage, type ZonePlatform } from '@taloskit/core';
import { installerImage, schematicFor, schematicId } from '@taloskit/image-factory';
import type { ObservedZone } from './live-zone.js';
import { ec2 } from './requests.js';
import { tagged } from './resources.js';
import { creation, zoneTags, type Wanted } from './wanted.js';
import { nameIn, type Zone } from './zone.js';

const AMAZON_TIME_SERVER = '169.254.169.123';

export function wantedAddresses(zone: Zone): Wanted<'address'>[] {
  const roles = zone.hasBalancer ? ['router', 'load-balancer'] : ['router'];
  const owners = zone.public ? zone.pool.nodes : roles.map((role) => ({ name: nameIn(zone, role), role }));
  return owners.map(({ name, role }) => ({
    kind: 'address',
    name,
    summary: `Elastic IP in ${zone.location}`,
    create: () =>
      creation(
        ec2('AllocateAddress', {
          Domain: 'vpc',
          TagSpecifications: tagged(zoneTags(zone, { name, role }), 'elastic-ip'),
        }),
        (made) => made.AllocationId,
      ),
  }));
}

export function installerFor(talos: TalosImage): string {
  const version = parseVersion(talos.version).tag;
  return installerImage({ platform: 'aws', schematicId: schematicId(schematicFor(talos)), version });
}

export function zonePlatform(zone: Zone, installer: string, live?: ObservedZone): ZonePlatform {
  const addressOf = (name: string) => live?.find('address', name)?.details.PublicIp ?? STAND_IN_ADDRESS;
  const common = {
    reserved: wantedAddresses(zone).every(({ name }) => addressOf(name) !== STAND_IN_ADDRESS),
    timeServers: [AMAZON_TIME_SERVER],
    // As on every Nitro type. Talos boots installed and upgrades the disk it booted from, so Xen types work too.
    installDisk: '/dev/nvme0n1',
    installer,
    metadataReachableByPods: false,
  };
  if (!zone.public) {
    const endpoint = zone.hasBalancer && { endpoint: addressOf(nameIn(zone, 'load-balancer')) };
    return { ...common, ...endpoint, router: addressOf(nameIn(zone, 'router')) };
  }
  const first = zone.pool.nodes.find(({ role }) => role === 'control-plane');
  const publicAddresses = Object.fromEntries(zone.pool.nodes.map(({ name }) => [name, addressOf(name)]));
  return { ...common, ...(first && { endpoint: addressOf(first.name) }), publicAddresses };
}
