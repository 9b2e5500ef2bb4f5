import { LABELS, decodeRecord, groupBy } from '@taloskit/core';
import type { ClusterRecord, LiveZone, Server, ServerRole } from '@taloskit/core';
import { isEnding, isNode, keyOf, ofKind, type Kind, type Resource, type ResourceOf } from './resources.js';

export const PROVIDER = 'aws';

/** One zone's resources as observed, with one chosen wherever several share a name. */
export class ObservedZone {
  readonly name: string;
  readonly location: string;
  readonly all: readonly Resource[];
  readonly network: ResourceOf<'network'> | undefined;
  readonly #chosen = new Map<string, Resource>();

  constructor({ name, location }: { name: string; location: string }, resources: readonly Resource[] = []) {
    this.name = name;
    this.location = location;
    this.all = resources;
    const ranked = resources
      .filter((item) => !isEnding(item))
      .map((item) => ({ item, use: useOf(item, resources) }))
      .sort((a, b) => b.use - a.use || a.item.id.localeCompare(b.item.id))
      .map(({ item }) => item);
    this.network = ofKind(ranked, 'network')[0];
    for (const item of ranked) {
      // Servers stay in sight whatever became of their VPC's tags: they may hold etcd.
      const belongs = item.vpcId === undefined || item.vpcId === this.network?.id || (isNode(item) && !this.network);
      if (belongs && !this.#chosen.has(keyOf(item))) this.#chosen.set(keyOf(item), item);
    }
  }

  find<K extends Kind>(kind: K, name: string): ResourceOf<K> | undefined {
    return this.#chosen.get(keyOf({ kind, name })) as ResourceOf<K> | undefined;
  }

  chosen<K extends Kind>(kind: K): ResourceOf<K>[] {
    return ofKind(this.#chosen.values(), kind).sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
  }

  isChosen(item: Resource): boolean {
    return this.#chosen.get(keyOf(item)) === item;
  }

  record(): ClusterRecord | undefined {
    return this.network && decodeRecord(this.network.tags, `VPC ${this.network.id} in ${this.location}`);
  }

  server({ id, name, role, tags, details }: ResourceOf<'server'>): Server {
    return {
      id,
      name,
      provider: PROVIDER,
      location: this.location,
      zone: this.name,
      role: role as ServerRole,
      address: details.PrivateIpAddress,
      type: details.InstanceType ?? '',
      running: details.State?.Name === 'running',
      retiring: LABELS.retiring in tags,
    };
  }

  summary(): LiveZone {
    const controlPlanes = this.chosen('server').filter(({ role }) => role === 'control-plane');
    const balancer = this.chosen('address').find(({ role }) => role === 'load-balancer');
    const addresses = controlPlanes.map(({ name }) => (this.find('address', name) ?? balancer)?.details.PublicIp);
    const endpoints = [...new Set(addresses)].filter((address) => address !== undefined);
    return { name: this.name, provider: PROVIDER, record: this.record(), endpoints };
  }
}

export function observedZones(location: string, resources: readonly Resource[]): ObservedZone[] {
  const byZone = [...groupBy(resources, ({ zone }) => zone)].sort(([a], [b]) => a.localeCompare(b));
  return byZone.map(([name, items]) => new ObservedZone({ name, location }, items));
}

/** Among namesakes, the highest is the one in use. */
function useOf(item: Resource, all: readonly Resource[]): number {
  switch (item.kind) {
    case 'network':
      return all.reduce((sum, other) => sum + (other.vpcId === item.id ? (isNode(other) ? 1000 : 1) : 0), 0);
    case 'gateway':
      return Number(item.vpcId !== undefined);
    case 'route table':
      return item.details.Associations?.length ?? 0;
    case 'address': {
      const isEndpoint = (other: Resource) =>
        other.kind === 'network' && Object.values(other.tags).includes(item.details.PublicIp ?? '');
      return item.details.AssociationId ? 2 : Number(all.some(isEndpoint));
    }
    case 'interface':
      return 2 * Number(item.details.Attachment !== undefined) + Number(item.details.Association !== undefined);
    case 'server':
      return -(item.details.LaunchTime?.getTime() ?? 0);
    case 'load balancer':
      return item.details.Listeners.length;
    default:
      return 0;
  }
}
