import type { Filter, Tag } from '@aws-sdk/client-ec2';
import { LABELS, retry, type CallOptions, type Labels } from '@taloskit/core';
import { chunk } from 'es-toolkit/array/chunk';
import { Api } from './api.js';
import { isNotFound } from './errors.js';
import { ec2, elb, filters, type Request } from './requests.js';
import { TAGS, balancerName, balancerPrefix, fromPairs, resource } from './resources.js';
import type { Details, Kind, Resource, ResourceOf } from './resources.js';

const ARNS_PER_CALL = 20;
const MOST_FILTER_VALUES = 190;
const ELB_PAGE = { PageSize: 400 };
const NOT_TERMINATED = ['pending', 'running', 'stopping', 'stopped', 'shutting-down'];

type Ec2Kind = Exclude<Kind, 'load balancer' | 'target group'>;
type Lister<K extends Kind> = (api: Api, Filters: Filter[], options: CallOptions) => Promise<ResourceOf<K>[]>;

function lister<K extends Ec2Kind, Output extends object>(
  kind: K,
  request: (Filters: Filter[]) => Request<Output>,
  itemsOf: (page: Output) => Details[K][] | undefined,
  idOf: (item: Details[K]) => string | undefined,
): Lister<K> {
  return async (api, Filters, options) =>
    (await api.pages(request(Filters), options))
      .flatMap((page) => itemsOf(page) ?? [])
      .map((item) => {
        const { Tags, TagSet, VpcId, Attachments } = item as Common;
        const vpcId = VpcId ?? Attachments?.[0]?.VpcId;
        return resource(kind, item, { id: idOf(item), vpcId, tags: fromPairs(Tags ?? TagSet) });
      });
}

interface Common {
  Tags?: Tag[];
  TagSet?: Tag[];
  VpcId?: string;
  Attachments?: { VpcId?: string }[];
}

const MaxResults = 1000;

/** Each lists whatever matches the filters, ours or not. */
export const EC2_LISTERS: { readonly [K in Ec2Kind]: Lister<K> } = {
  server: lister(
    'server',
    (Filters) => ec2('DescribeInstances', { Filters, MaxResults }),
    (page) => page.Reservations?.flatMap(({ Instances = [] }) => Instances),
    (item) => item.InstanceId,
  ),
  network: lister(
    'network',
    (Filters) => ec2('DescribeVpcs', { Filters, MaxResults }),
    (page) => page.Vpcs,
    (item) => item.VpcId,
  ),
  subnet: lister(
    'subnet',
    (Filters) => ec2('DescribeSubnets', { Filters, MaxResults }),
    (page) => page.Subnets,
    (item) => item.SubnetId,
  ),
  gateway: lister(
    'gateway',
    (Filters) => ec2('DescribeInternetGateways', { Filters, MaxResults }),
    (page) => page.InternetGateways,
    (item) => item.InternetGatewayId,
  ),
  'route table': lister(
    'route table',
    (Filters) => ec2('DescribeRouteTables', { Filters, MaxResults: 100 }),
    (page) => page.RouteTables,
    (item) => item.RouteTableId,
  ),
  'security group': lister(
    'security group',
    (Filters) => ec2('DescribeSecurityGroups', { Filters, MaxResults }),
    (page) => page.SecurityGroups,
    (item) => item.GroupId,
  ),
  address: lister(
    'address',
    (Filters) => ec2('DescribeAddresses', { Filters }),
    (page) => page.Addresses,
    (item) => item.AllocationId,
  ),
  interface: lister(
    'interface',
    (Filters) => ec2('DescribeNetworkInterfaces', { Filters, MaxResults }),
    (page) => page.NetworkInterfaces,
    (item) => item.NetworkInterfaceId,
  ),
};

interface Scope {
  readonly api: Api;
  readonly cluster: string;
}

/** Everything of the cluster's in one region, in two round trips. */
export async function listAll(scope: Scope, options: CallOptions): Promise<Resource[]> {
  const kinds = [...Object.keys(EC2_LISTERS), 'load balancer', 'target group'] as Kind[];
  return (await Promise.all(kinds.map((kind) => listOwned(scope, { kind }, options)))).flat() as Resource[];
}

/** `names` is a hint that keeps the answer small. With it, terminated instances are listed too. */
export async function listOwned<K extends Kind>(
  scope: Scope,
  { kind, names, brief = false }: { kind: K; names?: readonly string[]; brief?: boolean },
  options: CallOptions,
): Promise<ResourceOf<K>[]> {
  const narrowed = filters({
    [`tag:${LABELS.cluster}`]: scope.cluster,
    ...(kind === 'server' && !names && { 'instance-state-name': NOT_TERMINATED }),
    ...(kind === 'server' && names && names.length <= MOST_FILTER_VALUES && { [`tag:${TAGS.name}`]: names }),
  });
  const starts = names?.map((name) => balancerName(scope.cluster, name)) ?? [balancerPrefix(scope.cluster)];
  const list = (kind: Kind): Promise<ResourceOf<Kind>[]> => {
    if (kind === 'load balancer') return listBalancers(scope, { starts, brief }, options);
    if (kind === 'target group') return listTargetGroups(scope, { starts, brief }, options);
    return EC2_LISTERS[kind](scope.api, narrowed, options);
  };
  // A balancer may go between the list and the questions about it.
  const found = (await retry(() => list(kind), { ...options, when: isNotFound })) as ResourceOf<K>[];
  return found.filter(({ tags, zone }) => tags[LABELS.cluster] === scope.cluster && zone !== '');
}

interface ElbQuery {
  /** Of the names worth asking about. Tags then prove ownership. */
  readonly starts: readonly string[];
  readonly brief: boolean;
}

const startsWithAny = (name = '', starts: readonly string[]) => starts.some((start) => name.startsWith(start));

/** Whoever owns them. */
export async function allBalancers(api: Api, options: CallOptions) {
  const pages = await api.pages(elb('DescribeLoadBalancers', ELB_PAGE), options);
  return pages.flatMap(({ LoadBalancers = [] }) => LoadBalancers);
}

async function listBalancers({ api }: Scope, { starts, brief }: ElbQuery, options: CallOptions) {
  const found = (await allBalancers(api, options)).filter((item) => startsWithAny(item.LoadBalancerName, starts));
  const arns = found.map(({ LoadBalancerArn = '' }) => LoadBalancerArn);
  const [tags, listeners] = await Promise.all([
    tagsByArn(api, arns, options),
    Promise.all(
      (brief ? [] : arns).map((LoadBalancerArn) => api.pages(elb('DescribeListeners', { LoadBalancerArn }), options)),
    ),
  ]);
  return found.map((item, index) => {
    const Listeners = listeners[index]?.flatMap((page) => page.Listeners ?? []) ?? [];
    const id = item.LoadBalancerArn;
    return resource('load balancer', { ...item, Listeners }, { id, vpcId: item.VpcId, tags: tags.get(id) ?? {} });
  });
}

async function listTargetGroups({ api }: Scope, { starts, brief }: ElbQuery, options: CallOptions) {
  const found = (await api.pages(elb('DescribeTargetGroups', ELB_PAGE), options))
    .flatMap(({ TargetGroups = [] }) => TargetGroups)
    .filter((item) => startsWithAny(item.TargetGroupName, starts));
  const withDetails = async (item: (typeof found)[number]) => {
    if (brief) return { ...item, Targets: [], Attributes: {} };
    const { TargetGroupArn } = item;
    const [{ TargetHealthDescriptions: Targets = [] }, { Attributes }] = await Promise.all([
      api.call(elb('DescribeTargetHealth', { TargetGroupArn }), options),
      api.call(elb('DescribeTargetGroupAttributes', { TargetGroupArn }), options),
    ]);
    return { ...item, Targets, Attributes: fromPairs(Attributes) };
  };
  const arns = found.map(({ TargetGroupArn = '' }) => TargetGroupArn);
  const [tags, groups] = await Promise.all([tagsByArn(api, arns, options), Promise.all(found.map(withDetails))]);
  return groups.map((item) => {
    const id = item.TargetGroupArn;
    return resource('target group', item, { id, vpcId: item.VpcId, tags: tags.get(id) ?? {} });
  });
}

async function tagsByArn(api: Api, arns: string[], options: CallOptions): Promise<Map<string | undefined, Labels>> {
  const replies = await Promise.all(
    chunk(arns, ARNS_PER_CALL).map((ResourceArns) => api.call(elb('DescribeTags', { ResourceArns }), options)),
  );
  const descriptions = replies.flatMap(({ TagDescriptions = [] }) => TagDescriptions);
  return new Map(descriptions.map(({ ResourceArn, Tags }) => [ResourceArn, fromPairs(Tags)]));
}
