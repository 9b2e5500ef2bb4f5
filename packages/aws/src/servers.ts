import type { GroupIdentifier, _InstanceType } from '@aws-sdk/client-ec2';
import { LABELS, isNode, type ServerSpec } from '@taloskit/cloud-kit';
import { Secret, TaloskitError } from '@taloskit/core';
import { explainTermination } from './errors.js';
import { creation, fixIf, idOf, refIn, sharedTags, tagsOf } from './recipe.js';
import type { Fix, Goal, Recipe, Site } from './recipe.js';
import { ec2 } from './requests.js';
import { LAUNCHED_INTERFACE, isEnding, tagged, toPairs, type ResourceOf } from './resources.js';

const SMALL_TYPE = 't3.micro';
const SMALL_DISK_GIB = 8;

/** One hop keeps pods, which are a hop further, from the user data and the keys in it. */
const METADATA = { HttpEndpoint: 'enabled', HttpTokens: 'required', HttpPutResponseHopLimit: 1 } as const;

export interface BootImage {
  readonly imageId: string;
  readonly rootDevice: string;
  readonly imageGib: number;
}

export interface Launch extends BootImage {
  /** Base64. */
  readonly userData: Secret;
}

export const typeOf = ({ type = SMALL_TYPE }: ServerSpec) => type;

/** AWS picks a router's, in the public subnet. */
const addressOf = ({ role, address }: ServerSpec) => (role === 'router' ? undefined : address);

/** Its Elastic IP must be in place before it boots and outlive it, so its interface is a resource of its own. */
export const hasOwnInterface = ({ addresses }: Site, { name }: ServerSpec) => addresses.some((it) => it.name === name);

const subnetOf = (site: Site, { role }: ServerSpec) => refIn(site, 'subnet', role === 'router' ? 'public' : 'nodes');
const groupOf = (site: Site, { role }: ServerSpec) =>
  refIn(site, 'security group', role === 'test-client' ? 'worker' : role);

export function interfaceRecipe(site: Site, spec: ServerSpec): Recipe<'interface'> {
  const { name, role } = spec;
  const [subnet, group] = [subnetOf(site, spec), groupOf(site, spec)];
  const address = site.live.find('address', name)?.details;
  return {
    kind: 'interface',
    name,
    summary: addressOf(spec),
    dependsOn: [refIn(site, 'gateway'), subnet, group],
    create: () =>
      creation(
        ec2('CreateNetworkInterface', {
          SubnetId: idOf(site, subnet),
          Groups: [idOf(site, group)],
          PrivateIpAddress: addressOf(spec),
          TagSpecifications: tagged(sharedTags(site, name, role), 'network-interface'),
        }),
        (made) => made.NetworkInterface?.NetworkInterfaceId,
      ),
    diff: ({ id: NetworkInterfaceId, details }) => [
      ...groupFixes(details, idOf(site, group)),
      ...fixIf(
        role === 'router' && details.SourceDestCheck !== false,
        'let it forward packets',
        ec2('ModifyNetworkInterfaceAttribute', { NetworkInterfaceId, SourceDestCheck: { Value: false } }),
      ),
      ...fixIf(
        !address || details.Association?.PublicIp !== address.PublicIp,
        'give it its Elastic IP',
        ec2('AssociateAddress', {
          NetworkInterfaceId,
          AllocationId: idOf(site, { kind: 'address', name }),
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
export function serverRecipe(site: Site, spec: ServerSpec, launch?: Launch): Recipe<'server'> {
  const { name, pool } = spec;
  const [subnet, group, ownInterface] = [subnetOf(site, spec), groupOf(site, spec), hasOwnInterface(site, spec)];
  const start = running(name);
  return {
    ...start,
    summary: [typeOf(spec), addressOf(spec)].filter(Boolean).join(' at '),
    dependsOn: [
      subnet,
      { ...subnet, kind: 'route table' },
      ...(site.router ? [refIn(site, 'route table', 'public')] : []),
      ownInterface ? { kind: 'interface', name } : group,
    ],
    create: () => {
      if (!launch) throw new Error(`No launch was prepared for ${name}.`);
      return creation(launchRequest(site, spec, launch), (made) => made.Instances?.[0]?.InstanceId);
    },
    diff: (live) => {
      const { id: InstanceId, labels, details } = live;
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
        ...(primary && !ownInterface ? groupFixes(primary, idOf(site, group)) : []),
        ...fixIf(
          pool !== undefined && labels[LABELS.pool] !== pool,
          `move it to pool ${pool ?? ''}`,
          ec2('CreateTags', { Resources: [InstanceId], Tags: toPairs({ [LABELS.pool]: pool ?? '' }) }),
        ),
        ...start.diff(live),
      ];
    },
  };
}

export function running(name: string): Required<Goal<'server'>> {
  return {
    kind: 'server',
    name,
    diff: ({ id, details }) =>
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

function launchRequest(site: Site, spec: ServerSpec, launch: Launch) {
  const { home: zone } = site;
  const VolumeSize = Math.max(launch.imageGib, isNode(spec) ? zone.diskSize : SMALL_DISK_GIB);
  const primary = hasOwnInterface(site, spec)
    ? { NetworkInterfaceId: idOf(site, { kind: 'interface', name: spec.name }) }
    : {
        SubnetId: idOf(site, subnetOf(site, spec)),
        Groups: [idOf(site, groupOf(site, spec))],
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
    InstanceType: typeOf(spec) as _InstanceType,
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
    ...(zone.instanceProfile !== undefined && isNode(spec) && { IamInstanceProfile: { Name: zone.instanceProfile } }),
    TagSpecifications: tagged(tagsOf(spec), 'instance', 'volume'),
  });
}
