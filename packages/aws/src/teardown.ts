import { LABELS, abridge, change, groupBy, inStages } from '@taloskit/core';
import type { CallOptions, DestroyPlan, Step } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { EC2_LISTERS, allBalancers } from './listing.js';
import { recordFixes } from './network.js';
import { remove } from './removal.js';
import { filters } from './requests.js';
import { LAUNCHED_INTERFACE, balancerPrefix, isEnding, isNode, ofKind, type Kind, type Resource } from './resources.js';
import { ZoneSteps, type Site } from './steps.js';

/** What holds another resource goes before it. */
const STAGES: readonly (readonly Kind[])[] = [
  ['load balancer', 'server'],
  ['target group', 'address', 'route table'],
  ['interface'],
  ['security group', 'subnet', 'gateway'],
  ['network'],
];

/** Free, and needed by whatever others have put in the VPC. */
const SHARED: readonly Kind[] = ['network', 'subnet', 'gateway', 'route table', 'security group'];

/** By id, since duplicates share a name. */
export const removalId = ({ kind, id }: { kind: string; id: string }) => `delete/${kind}/${id}`;

export function removalSteps(
  { live, region }: Site,
  { resources, first = [] }: { resources: readonly Resource[]; first?: readonly Step[] },
): Step[] {
  const step = (item: Resource): Step => ({
    change: change({
      id: removalId(item),
      action: 'delete',
      kind: item.kind,
      name: item.name,
      zone: live.name,
      summary: live.isChosen(item) || isEnding(item) ? labelOf(item) : `${labelOf(item)}, an unused duplicate`,
      ...(isNode(item) && { impact: ['data-loss'] }),
    }),
    run: (options) => remove(region, item, options),
  });
  const stages = STAGES.map((kinds) => resources.filter(({ kind }) => kinds.includes(kind)).map(step));
  return inStages([first, ...stages]);
}

function labelOf(item: Resource): string {
  return (item.kind === 'address' ? item.details.PublicIp : undefined) ?? item.id.replace(/^arn:.*:/, '');
}

/** Takes whole zones down. Where others' resources live in a VPC, it stays, and they are listed. */
export async function planTeardown(
  sites: readonly Site[],
  { sparesNodes }: { sparesNodes: boolean },
  options: CallOptions,
): Promise<DestroyPlan> {
  const byRegion = groupBy(sites, ({ region }) => region);
  const found = await Promise.all([...byRegion.values()].map((neighbours) => findTenants(neighbours, options)));
  const tenants = groupBy(found.flat(), ({ vpcId }) => vpcId);
  const plans = sites.map((site) => {
    const { live } = site;
    const occupied = ofKind(live.all, 'network').filter(({ id }) => tenants.has(id));
    const stays = (item: Resource) => SHARED.includes(item.kind) && tenants.has(item.vpcId);
    const resources = live.all.filter((item) => !stays(item) && !(sparesNodes && isNode(item) && live.isChosen(item)));
    const removals = removalSteps(site, { resources });
    // A record that outlived its nodes would keep a new cluster of this name from bootstrapping.
    const forgetting = occupied.flatMap((network) =>
      new ZoneSteps(site)
        .update({ ...network, fixes: (vpc) => recordFixes(vpc, {}) }, network)
        .map((step) => ({ ...step, change: { ...step.change, id: `forget/${network.id}` } })),
    );
    const leftovers = occupied.map(({ id }) => {
      const names = abridge(uniq((tenants.get(id) ?? []).map(({ description }) => description)), 20).join(', ');
      return (
        `VPC ${id} of zone ${live.name} in ${live.location} stays, because it holds what taloskit did not make and ` +
        `may still cost money: ${names}. Delete these, then run the same command again.`
      );
    });
    return { steps: inStages([removals, forgetting]), leftovers };
  });
  return { steps: plans.flatMap(({ steps }) => steps), leftovers: plans.flatMap(({ leftovers }) => leftovers) };
}

/** Others' resources in these zones' VPCs, such as a cloud controller's balancers. The zones share a region. */
async function findTenants(sites: readonly Site[], options: CallOptions) {
  const own = sites.flatMap(({ live }) => live.all);
  const vpcIds = ofKind(own, 'network').map(({ id }) => id);
  const api = sites[0]?.region.api;
  if (!api || vpcIds.length === 0) return [];
  const inVpcs = filters({ 'vpc-id': vpcIds });
  const [balancers, ...lists] = await Promise.all([
    allBalancers(api, options),
    ...(['interface', 'security group', 'subnet', 'route table'] as const).map((kind) =>
      EC2_LISTERS[kind](api, inVpcs, options),
    ),
  ]);
  const ownIds = new Set(own.map(({ id }) => id));
  const cluster = sites[0]?.region.cluster ?? '';
  return [
    ...balancers
      .filter(({ LoadBalancerArn = '', VpcId = '' }) => vpcIds.includes(VpcId) && !ownIds.has(LoadBalancerArn))
      .map(({ VpcId, LoadBalancerName = '' }) => ({ vpcId: VpcId, description: `load balancer ${LoadBalancerName}` })),
    ...(lists.flat() as Resource[]).flatMap((item) => {
      const description = describeTenant(item, { ownIds, cluster });
      return description === undefined ? [] : [{ vpcId: item.vpcId, description }];
    }),
  ];
}

/** Undefined for what goes by itself with our own resources. */
function describeTenant(item: Resource, { ownIds, cluster }: { ownIds: Set<string>; cluster: string }) {
  if (item.tags[LABELS.cluster] === cluster && item.zone !== '') return undefined;
  if (item.kind === 'security group' && item.details.GroupName === 'default') return undefined;
  if (item.kind === 'route table' && item.details.Associations?.some(({ Main }) => Main)) return undefined;
  if (item.kind !== 'interface') return `${item.kind} ${item.id}`;
  const { Attachment, Description = '' } = item.details;
  const balancer = /^ELB (?:\w+\/)?([^/]+)/.exec(Description)?.[1];
  if (balancer) return balancer.startsWith(balancerPrefix(cluster)) ? undefined : `load balancer ${balancer}`;
  if (Description === LAUNCHED_INTERFACE && !Attachment?.InstanceId) return undefined;
  if (!Attachment?.InstanceId) return `interface ${item.id}`;
  if (!ownIds.has(Attachment.InstanceId)) return `instance ${Attachment.InstanceId}`;
  return Attachment.DeleteOnTermination ? undefined : `interface ${item.id}`;
}
