// Finds, before any write, what AWS would refuse and what must not change.
import { isNode, optionOf, serverOperation } from '@taloskit/cloud-kit';
import type { Checked, CloudState, ServerSpec, ZoneChecks } from '@taloskit/cloud-kit';
import { TaloskitError, parseVersion, type CallOptions, type Problem, type TalosImage } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { Catalogue, architectureOf, debianImage, talosImage, type OfferedType } from './catalogue.js';
import { isNodeServer } from './inventory.js';
import { accessOf } from './network.js';
import { partOf, type Site } from './recipe.js';
import type { Region } from './region.js';
import { TAGS, isEnding, type Resource } from './resources.js';
import { typeOf, type BootImage } from './servers.js';
import type { Zone } from './zone.js';

export interface Preflight extends Checked {
  /** The plan throws them, together with those that only the machine configs show. */
  readonly problems: readonly Problem[];
  /** By site name. */
  readonly availabilityZones: ReadonlyMap<string, string>;
  /** By name, for each server that is missing or to be replaced. */
  readonly images: ReadonlyMap<string, BootImage>;
}

export interface Account {
  readonly regionAt: (location: string) => Region;
  readonly talos: TalosImage;
}

export function refuseFixedChanges(site: Site): void {
  const { home: zone, live } = site;
  const [network] = live.ofKind('network');
  const refuse = (what: string, from: string | undefined, to: string | undefined, why: string) => {
    if (from === undefined || to === undefined || from === to) return;
    throw new TaloskitError(`The ${what} of zone ${zone.name} is ${from}, and cannot become ${to}: ${why}.`, {
      code: 'immutable-field',
      hint: 'Set it back. To move, add a zone with the new setting, apply, then remove this one.',
    });
  };
  const [subnet] = live.ofKind('subnet');
  const publicSubnet = live.find('subnet', partOf(site, 'subnet', 'public').name);
  refuse('access', network?.labels[TAGS.access], accessOf(zone), "`public` decides its nodes' addresses and routes");
  refuse('range', network?.details.CidrBlock, zone.pool.zone.cidr, 'its nodes are addressed by it');
  refuse('availability zone', subnet?.details.AvailabilityZone, zone.availabilityZone, 'subnets and disks cannot move');
  refuse('public range', publicSubnet?.details.CidrBlock, zone.publicRange, 'its router and balancer live there');

  const homes = uniq(live.all.filter((item) => isNodeServer(item) && !isEnding(item)).map(({ vpcId }) => vpcId ?? ''));
  if (homes.some((vpcId) => vpcId !== network?.id)) {
    const message = `Zone ${zone.name} has nodes in ${homes.join(' and ')}, but its VPC is ${network?.id ?? 'missing'}.`;
    const hint = "Restore the VPC's taloskit tags if they were removed, or terminate the nodes that do not belong.";
    throw new TaloskitError(message, { code: 'conflict', hint });
  }
}

/** Reads the catalogue only for servers that are to be launched or resized. */
export async function preflight(
  state: CloudState<Zone, Resource>,
  { regionAt, talos }: Account,
  options: CallOptions,
): Promise<Preflight> {
  state.networks.forEach(refuseFixedChanges);
  const problems: Problem[] = [];
  const availabilityZones = new Map<string, string>();
  const images = new Map<string, BootImage>();
  const checks = state.networks.map(async (site) => {
    const { home: zone, live } = site;
    const { catalogue } = regionAt(zone.location);
    const report = (option: string, message: string) => problems.push({ path: `${zone.name}.${option}`, message });
    let availabilityZone = live.ofKind('subnet')[0]?.details.AvailabilityZone;
    if (availabilityZone === undefined) {
      const names = await catalogue.availabilityZones(options);
      availabilityZone = zone.availabilityZone ?? names[(zone.pool.zone.id - 1) % names.length] ?? '';
      if (!names.includes(availabilityZone)) {
        report('availabilityZone', `is "${availabilityZone}", which this account lacks; use ${names.join(', ')}`);
        return [];
      }
    }
    availabilityZones.set(site.name, availabilityZone);
    const changing = site.servers.filter((spec) => {
      const found = live.find('server', spec.name);
      return !found || serverOperation(state, { spec, live: found });
    });
    const types = await catalogue.types(changing.map(typeOf), options);
    const context = { zone, catalogue, talos, availabilityZone, types, report };
    const checkServer = async (spec: ServerSpec) => {
      const type = await checkType(spec, context, options);
      if (!type) return undefined;
      const found = live.find('server', spec.name);
      const keepsDisk = architectureOf(found?.details.Architecture) === type.architecture;
      const replaceBecause = keepsDisk
        ? undefined
        : `${typeOf(spec)} is ${type.architecture}, so the disk cannot be kept`;
      const operation = found && serverOperation(state, { spec, live: found, replaceBecause });
      // A replacement is checked now, while the old server still stands.
      const image = operation?.action !== 'resize' && (await checkImage(spec, { ...context, ...type }, options));
      if (image) images.set(spec.name, image);
      return operation;
    };
    return Promise.all(changing.map(checkServer));
  });
  const operations = (await Promise.all(checks)).flat().filter((operation) => operation !== undefined);
  return { problems, availabilityZones, images, operations };
}

interface Context extends Pick<Account, 'talos'>, Pick<ZoneChecks, 'report'> {
  readonly zone: Zone;
  readonly catalogue: Catalogue;
  readonly availabilityZone: string;
  readonly types: ReadonlyMap<string, OfferedType>;
}

async function checkType(spec: ServerSpec, context: Context, options: CallOptions) {
  const { zone, catalogue, availabilityZone, types, report } = context;
  const [option, type] = [`${optionOf(spec)}.type`, typeOf(spec)];
  const { zones = [], architecture, bootModes } = types.get(type) ?? {};
  if (!zones.includes(availabilityZone)) {
    const elsewhere = zones.length > 0 ? `it is only in ${zones.join(', ')}` : `nor does the rest of ${zone.location}`;
    const others = await catalogue.alternatives(type, availabilityZone, options);
    report(option, `is ${type}, which ${availabilityZone} does not offer (${elsewhere}); it has ${others}`);
    return undefined;
  }
  if (architecture) return { architecture, bootModes };
  report(option, `is ${type}, which does not run 64-bit Linux; choose another`);
  return undefined;
}

async function checkImage(
  spec: ServerSpec,
  context: Context & NonNullable<Awaited<ReturnType<typeof checkType>>>,
  options: CallOptions,
) {
  const { zone, catalogue, architecture, bootModes, report } = context;
  const [option, type] = [isNode(spec) ? 'image' : `${optionOf(spec)}.image`, typeOf(spec)];
  const official = isNode(spec)
    ? talosImage(parseVersion(context.talos.version).tag, zone.location, architecture)
    : debianImage(architecture);
  const query = spec.image === undefined ? official : { id: spec.image };
  const image = await catalogue.image(query, options);
  if (!image?.ImageId) {
    const message =
      'id' in query
        ? `is ${query.id}, which is not available in ${zone.location}; AMI ids differ by region`
        : `is not set, and ${zone.location} has no official ${query.name}; check the version, or give an AMI id`;
    report(option, message);
    return undefined;
  }
  const { ImageId: imageId, RootDeviceName: rootDevice = '/dev/xvda', BootMode, BlockDeviceMappings = [] } = image;
  if (architectureOf(image.Architecture) !== architecture) {
    report(option, `is ${imageId}, which is not for ${architecture}, as ${type} needs; change one of them`);
  }
  if ((BootMode === 'uefi' || BootMode === 'legacy-bios') && bootModes && !bootModes.includes(BootMode)) {
    const message = `is ${type}, which cannot boot by ${BootMode}, as ${imageId} needs; choose another`;
    report(`${optionOf(spec)}.type`, message);
  }
  const imageGib = BlockDeviceMappings.find(({ DeviceName }) => DeviceName === rootDevice)?.Ebs?.VolumeSize ?? 0;
  return { imageId, rootDevice, imageGib };
}
