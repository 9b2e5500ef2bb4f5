import { gzipSync } from 'node:zlib';
import type { GroupIdentifier, _InstanceType } from '@aws-sdk/client-ec2';
import { LABELS, TaloskitError, type Secret, type ServerRole } from '@taloskit/core';
import { explainTermination } from './errors.js';
import type { ObservedZone } from './live-zone.js';
import { ec2 } from './requests.js';
import { LAUNCHED_INTERFACE, isEnding, tagged, toPairs, type ResourceOf } from './resources.js';
import { creation, fixIf, zoneTags, type Fix, type Goal, type Ids, type Wanted } from './wanted.js';
import { nameIn, type Zone } from './zone.js';

export const USER_DATA_BYTES = 16_384;
const SMALL_TYPE = 't3.micro';
const SMALL_DISK_GIB = 8;

/** One hop keeps pods, which are a hop further, from the user data and the keys in it. */
const METADATA = { HttpEndpoint: 'enabled', HttpTokens: 'required', HttpPutResponseHopLimit: 1 } as const;

export interface ServerSpec {
  readonly name: string;
  readonly role: ServerRole;
  readonly pool?: string;
  readonly type: string;
  /** The spec names no type, so a live server of any type will do. */
  readonly anyType?: boolean;
  /** AWS picks a router's. */
  readonly address?: string;
  readonly image?: string;
}

/** What the catalogue and the configs add to a server's spec. */
export interface Launch {
  readonly imageId: string;
  readonly rootDevice: string;
  readonly imageGib: number;
  /** Base64. */
  readonly userData: Secret;
}

export const runsTalos = ({ role }: ServerSpec) => role === 'control-plane' || role === 'worker';

/** In the order of launching, which is paced: the router and control planes are needed first. */
export function serverSpecs(zone: Zone): ServerSpec[] {
  const { type, image } = zone.router ?? {};
  const router = { name: nameIn(zone, 'router'), type: type ?? SMALL_TYPE, anyType: type === undefined, image };
  const client = {
    name: nameIn(zone, 'test-client'),
    type: SMALL_TYPE,
    anyType: true,
    address: zone.pool.zone.testClient,
  };
  return [
    ...(zone.public ? [] : [{ ...router, role: 'router' as const }]),
    ...zone.pool.nodes.map(({ name, role, pool, type, address }) => ({
      name,
      role,
      pool,
      type,
      address,
      image: zone.image,
    })),
    ...(zone.testClient ? [{ ...client, role: 'test-client' as const }] : []),
  ];
}

/** Compressed only when it must be, so that it stays readable. Talos and cloud-init both unpack gzip. */
export function packUserData(text: string): Buffer {
  const plain = Buffer.from(text);
  return plain.length <= USER_DATA_BYTES ? plain : gzipSync(plain, { level: 9 });
}

/** Its Elastic IP must be in place before it boots and outlive it, so its interface is a resource of its own. */
export function hasOwnInterface(zone: Zone, spec: ServerSpec): boolean {
  return spec.role === 'router' || (zone.public && runsTalos(spec));
}

const subnetOf = (zone: Zone, { role }: ServerSpec) => nameIn(zone, role === 'router' ? 'public' : 'nodes');
const groupOf = (zone: Zone, { role }: ServerSpec) => nameIn(zone, role === 'test-client' ? 'worker' : role);

export function wantedInterface(
  zone: Zone,
  spec: ServerSpec,
  { ids, live }: { ids: Ids; live: ObservedZone },
): Wanted<'interface'> {
  const { name } = spec;
  const address = live.find('address', name)?.details;
  return {
    kind: 'interface',
    name,
    summary: spec.address,
    after: [`gateway/${nameIn(zone)}`, `subnet/${subnetOf(zone, spec)}`, `security group/${groupOf(zone, spec)}`],
    create: () =>
      creation(
        ec2('CreateNetworkInterface', {
          SubnetId: ids('subnet', subnetOf(zone, spec)),
          Groups: [ids('security group', groupOf(zone, spec))],
          PrivateIpAddress: spec.address,
          TagSpecifications: tagged(zoneTags(zone, { name, role: spec.role }), 'network-interface'),
        }),
        (made) => made.NetworkInterface?.NetworkInterfaceId,
      ),
    fixes: ({ id: NetworkInterfaceId, details }) => [
      ...groupFixes(details, ids('security group', groupOf(zone, spec))),
      ...fixIf(
        spec.role === 'router' && details.SourceDestCheck !== false,
        'let it forward packets',
        ec2('ModifyNetworkInterfaceAttribute', { NetworkInterfaceId, SourceDestCheck: { Value: false } }),
      ),
      ...fixIf(
        !address || details.Association?.PublicIp !== address.PublicIp,
        'give it its Elastic IP',
        ec2('AssociateAddress', {
          NetworkInterfaceId,
          AllocationId: ids('address', name),
          // Only what the plan saw on another interface is moved back.
          AllowReassociation: Boolean(address?.AssociationId),
        }),
      ),
    ],
  };
}

/** Groups that others added stay. */
function groupFixes(
  { NetworkInterfaceId, Groups = [] }: { NetworkInterfaceId?: string; Groups?: GroupIdentifier[] },
  groupId: string,
): Fix[] {
  const present = Groups.map(({ GroupId = '' }) => GroupId);
  const request = ec2('ModifyNetworkInterfaceAttribute', { NetworkInterfaceId, Groups: [...present, groupId] });
  return fixIf(!present.includes(groupId), 'put it in its security group', request);
}

/** `launch` is needed only if the server is missing. */
export function wantedServer(
  zone: Zone,
  spec: ServerSpec,
  { ids, launch }: { ids: Ids; launch?: Launch },
): Wanted<'server'> {
  const { name, type, address, pool } = spec;
  const ownInterface = hasOwnInterface(zone, spec);
  const start = running(name);
  return {
    ...start,
    summary: address ? `${type} at ${address}` : type,
    after: [
      `subnet/${subnetOf(zone, spec)}`,
      `route table/${subnetOf(zone, spec)}`,
      `route table/${nameIn(zone, 'public')}`,
      ownInterface ? `interface/${name}` : `security group/${groupOf(zone, spec)}`,
    ],
    create: () => {
      if (!launch) throw new Error(`No launch was prepared for ${name}.`);
      return creation(launchRequest(zone, spec, { ids, launch }), (made) => made.Instances?.[0]?.InstanceId);
    },
    fixes: (live) => {
      const { id: InstanceId, tags, details } = live;
      const state = details.State?.Name;
      if (state !== 'running' && state !== 'stopped') return [];
      const primary = details.NetworkInterfaces?.find(({ Attachment }) => Attachment?.DeviceIndex === 0);
      return [
        ...fixIf(
          Object.entries(METADATA).some(
            ([key, value]) => details.MetadataOptions?.[key as keyof typeof METADATA] !== value,
          ),
          'keep pods from its metadata service',
          ec2('ModifyInstanceMetadataOptions', { InstanceId, ...METADATA }),
        ),
        ...(primary && !ownInterface ? groupFixes(primary, ids('security group', groupOf(zone, spec))) : []),
        ...fixIf(
          pool !== undefined && tags[LABELS.pool] !== pool,
          `move it to pool ${pool ?? ''}`,
          ec2('CreateTags', { Resources: [InstanceId], Tags: toPairs({ [LABELS.pool]: pool ?? '' }) }),
        ),
        ...start.fixes(live),
      ];
    },
  };
}

export function running(name: string): Required<Goal<'server'>> {
  return {
    kind: 'server',
    name,
    fixes: ({ id, details }) =>
      fixIf(details.State?.Name === 'stopped', 'start it', ec2('StartInstances', { InstanceIds: [id] })),
    pending: (live) => (stateOf(live) === 'running' ? undefined : stateOf(live)),
  };
}

/** Throws if the server is lost, as when its disk's key cannot be used. */
export function stateOf(live: ResourceOf<'server'>): string {
  if (!isEnding(live)) return live.details.State?.Name ?? 'pending';
  const { Code: serviceCode, Message = 'no reason given' } = live.details.StateReason ?? {};
  throw new TaloskitError(`Server ${live.name} was terminated: ${Message}`, {
    ...explainTermination(serviceCode),
    serviceCode,
  });
}

function launchRequest(zone: Zone, spec: ServerSpec, { ids, launch }: { ids: Ids; launch: Launch }) {
  const { name, role, pool } = spec;
  const VolumeSize = Math.max(launch.imageGib, runsTalos(spec) ? zone.diskSize : SMALL_DISK_GIB);
  const primary = hasOwnInterface(zone, spec)
    ? { NetworkInterfaceId: ids('interface', name) }
    : {
        SubnetId: ids('subnet', subnetOf(zone, spec)),
        Groups: [ids('security group', groupOf(zone, spec))],
        PrivateIpAddress: spec.address,
        // Only a public zone's test client, which has no other way out.
        AssociatePublicIpAddress: zone.public,
        DeleteOnTermination: true,
        Description: LAUNCHED_INTERFACE,
      };
  return ec2('RunInstances', {
    MinCount: 1,
    MaxCount: 1,
    ImageId: launch.imageId,
    InstanceType: spec.type as _InstanceType,
    UserData: launch.userData.reveal(),
    NetworkInterfaces: [{ DeviceIndex: 0, ...primary }],
    BlockDeviceMappings: [
      {
        DeviceName: launch.rootDevice,
        Ebs: { VolumeType: 'gp3', VolumeSize, Encrypted: true, DeleteOnTermination: true },
      },
    ],
    // An account may publish tags as metadata by default, and then refuses keys with a slash.
    MetadataOptions: { ...METADATA, InstanceMetadataTags: 'disabled' },
    ...(zone.instanceProfile !== undefined &&
      runsTalos(spec) && { IamInstanceProfile: { Name: zone.instanceProfile } }),
    TagSpecifications: tagged(zoneTags(zone, { name, role, pool }), 'instance', 'volume'),
  });
}
