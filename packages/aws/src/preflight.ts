// Finds, before any write, what AWS would refuse and what must not change.
import { Secret, TaloskitError, groupBy, parseVersion, routerCloudInit, serverOperation } from '@taloskit/core';
import { testClientCloudInit } from '@taloskit/core';
import type { CallOptions, ClusterConfigs, Problem, ServerOperation } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { Catalogue, architectureOf, debianImage, talosImage, type OfferedType } from './catalogue.js';
import { ObservedZone } from './live-zone.js';
import { accessOf } from './network.js';
import { TAGS, isEnding, isNode } from './resources.js';
import { USER_DATA_BYTES, packUserData, runsTalos, serverSpecs, type Launch, type ServerSpec } from './servers.js';
import { nameIn, type Zone } from './zone.js';

/** Real addresses are longer than stand-ins, and compress less well. */
const STAND_IN_ALLOWANCE_BYTES = 256;

export interface Preflight {
  readonly availabilityZone: string;
  /** By name, for each server that is missing or to be replaced. */
  readonly launches: ReadonlyMap<string, Launch>;
  /** For the spec's servers. */
  readonly operations: readonly ServerOperation[];
  readonly problems: readonly Problem[];
}

interface Input {
  readonly zone: Zone;
  readonly live: ObservedZone;
  readonly catalogue: Catalogue;
  readonly configs: ClusterConfigs;
  readonly talosVersion: string;
}

export function refuseFixedChanges(zone: Zone, live: ObservedZone): void {
  const refuse = (what: string, from: string | undefined, to: string | undefined, why: string) => {
    if (from === undefined || to === undefined || from === to) return;
    throw new TaloskitError(`The ${what} of zone ${zone.name} is ${from}, and cannot become ${to}: ${why}.`, {
      code: 'immutable-field',
      hint: 'Set it back. To move, add a zone with the new setting, apply, then remove this one.',
    });
  };
  const [subnet] = live.chosen('subnet');
  const publicSubnet = live.find('subnet', nameIn(zone, 'public'));
  refuse('access', live.network?.tags[TAGS.access], accessOf(zone), "`public` decides its nodes' addresses and routes");
  refuse('range', live.network?.details.CidrBlock, zone.pool.zone.cidr, 'its nodes are addressed by it');
  refuse('availability zone', subnet?.details.AvailabilityZone, zone.availabilityZone, 'subnets and disks cannot move');
  refuse('public range', publicSubnet?.details.CidrBlock, zone.publicRange, 'its router and balancer live there');

  const homes = uniq(live.all.filter((item) => isNode(item) && !isEnding(item)).map(({ vpcId }) => vpcId ?? ''));
  if (homes.some((vpcId) => vpcId !== live.network?.id)) {
    throw new TaloskitError(
      `Zone ${zone.name} has nodes in ${homes.join(' and ')}, but its VPC is ${live.network?.id ?? 'missing'}.`,
      {
        code: 'conflict',
        hint: "Restore the VPC's taloskit tags if they were removed, or terminate the nodes that do not belong.",
      },
    );
  }
}

/** Reads the catalogue only for servers that are to be launched or resized. */
export async function preflight(input: Input, options: CallOptions): Promise<Preflight> {
  const { zone, live, catalogue } = input;
  const problems: Problem[] = [];
  const launches = new Map<string, Launch>();
  const operations: ServerOperation[] = [];
  const report = (option: string, message: string) => problems.push({ path: `${zone.name}.${option}`, message });

  let availabilityZone = live.chosen('subnet')[0]?.details.AvailabilityZone;
  if (availabilityZone === undefined) {
    const names = await catalogue.availabilityZones(options);
    availabilityZone = zone.availabilityZone ?? names[(zone.pool.zone.id - 1) % names.length] ?? '';
    if (!names.includes(availabilityZone)) {
      report('availabilityZone', `is "${availabilityZone}", which this account lacks; use ${names.join(', ')}`);
      return { availabilityZone, launches, operations, problems };
    }
  }

  const changing = serverSpecs(zone).filter((spec) => {
    const found = live.find('server', spec.name);
    return !found || (spec.role !== 'test-client' && serverOperation(live.server(found), typeOf(spec)));
  });
  // Alike servers share their checks.
  const batches = groupBy(changing, (spec) => `${optionOf(spec)} ${spec.type}`).values();
  const types = await catalogue.types(
    changing.map(({ type }) => type),
    options,
  );
  const context = { ...input, availabilityZone, types, report };
  const results = await Promise.all([...batches].map((specs) => prepare(specs, context, options)));
  for (const { name, launch, operation } of results.flat()) {
    if (launch) launches.set(name, launch);
    if (operation) operations.push(operation);
  }
  return { availabilityZone, launches, operations, problems };
}

const typeOf = ({ type, anyType }: ServerSpec) => (anyType ? {} : { type });

function optionOf({ role, pool = '' }: ServerSpec): string {
  return { 'control-plane': 'controlPlanes', worker: `workers.${pool}`, router: 'router', 'test-client': 'testClient' }[
    role
  ];
}

interface Context extends Input {
  readonly availabilityZone: string;
  readonly types: ReadonlyMap<string, OfferedType>;
  readonly report: (option: string, message: string) => void;
}

async function prepare(specs: ServerSpec[], context: Context, options: CallOptions) {
  const { live } = context;
  const [first] = specs;
  const type = first && (await checkType(first, context, options));
  if (!first || !type) return [];
  const planned = specs.map((spec) => {
    const found = live.find('server', spec.name);
    const was = architectureOf(found?.details.Architecture);
    const replaceBecause =
      was === type.architecture ? undefined : `${spec.type} is ${type.architecture}, so the disk cannot be kept`;
    return { spec, operation: found && serverOperation(live.server(found), { ...typeOf(spec), replaceBecause }) };
  });
  // A replacement is checked now, while the old server still stands.
  const launching = planned.filter(({ operation }) => operation?.action !== 'resize');
  const image = launching.length > 0 ? await checkImage(first, { ...context, ...type }, options) : undefined;
  return planned.map(({ spec, operation }) => {
    const userData = image && operation?.action !== 'resize' ? checkUserData(spec, context) : undefined;
    return { name: spec.name, operation, launch: image && userData && { ...image, userData } };
  });
}

async function checkType(spec: ServerSpec, context: Context, options: CallOptions) {
  const { zone, catalogue, availabilityZone, types, report } = context;
  const option = `${optionOf(spec)}.type`;
  const { zones = [], architecture, bootModes } = types.get(spec.type) ?? {};
  if (!zones.includes(availabilityZone)) {
    const elsewhere = zones.length > 0 ? `it is only in ${zones.join(', ')}` : `nor does the rest of ${zone.location}`;
    const others = await catalogue.alternatives(spec.type, availabilityZone, options);
    report(option, `is ${spec.type}, which ${availabilityZone} does not offer (${elsewhere}); it has ${others}`);
    return undefined;
  }
  if (architecture) return { architecture, bootModes };
  report(option, `is ${spec.type}, which does not run 64-bit Linux; choose another`);
  return undefined;
}

async function checkImage(
  spec: ServerSpec,
  context: Context & NonNullable<Awaited<ReturnType<typeof checkType>>>,
  options: CallOptions,
) {
  const { zone, catalogue, architecture, bootModes, report } = context;
  const option = runsTalos(spec) ? 'image' : `${optionOf(spec)}.image`;
  const official = runsTalos(spec)
    ? talosImage(parseVersion(context.talosVersion).tag, zone.location, architecture)
    : debianImage(architecture);
  const query = spec.image === undefined ? official : { id: spec.image };
  const image = await catalogue.image(query, options);
  if (!image?.ImageId) {
    if ('id' in query)
      report(option, `is ${query.id}, which is not available in ${zone.location}; AMI ids differ by region`);
    else
      report(
        option,
        `is not set, and ${zone.location} has no official ${query.name}; check the version, or give an AMI id`,
      );
    return undefined;
  }
  const { ImageId: imageId, RootDeviceName: rootDevice = '/dev/xvda', BootMode, BlockDeviceMappings = [] } = image;
  if (architectureOf(image.Architecture) !== architecture) {
    report(option, `is ${imageId}, which is not for ${architecture}, as ${spec.type} needs; change one of them`);
  }
  if ((BootMode === 'uefi' || BootMode === 'legacy-bios') && bootModes && !bootModes.includes(BootMode)) {
    report(
      `${optionOf(spec)}.type`,
      `is ${spec.type}, which cannot boot by ${BootMode}, as ${imageId} needs; choose another`,
    );
  }
  const imageGib = BlockDeviceMappings.find(({ DeviceName }) => DeviceName === rootDevice)?.Ebs?.VolumeSize ?? 0;
  return { imageId, rootDevice, imageGib };
}

function checkUserData(spec: ServerSpec, { zone, configs, report }: Context): Secret | undefined {
  const debian = () => (spec.role === 'router' ? routerCloudInit(zone.pool.zone.cidr) : testClientCloudInit({}));
  const text = runsTalos(spec) ? configs.nodes[spec.name]?.reveal() : debian();
  if (text === undefined) {
    report(optionOf(spec), `has no config for ${spec.name}; pass this zone's pool to talosConfig`);
    return undefined;
  }
  const packed = packUserData(text);
  const isFinal = Object.values(configs.platforms).every(({ reserved }) => reserved);
  const allowance = isFinal || Buffer.byteLength(text) <= USER_DATA_BYTES ? 0 : STAND_IN_ALLOWANCE_BYTES;
  if (packed.length + allowance > USER_DATA_BYTES) {
    const size = `${packed.length + allowance} bytes even compressed, and AWS takes ${USER_DATA_BYTES}`;
    report(optionOf(spec), `gives ${spec.name} a config of ${size}; move inline manifests to \`manifests\``);
  }
  return new Secret(packed.toString('base64'));
}
