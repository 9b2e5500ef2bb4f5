import { randomBytes, randomUUID } from 'node:crypto';
import type { Exchange } from './api.js';
import type { Labels } from './labels.js';
import type { Resource } from './model.js';
import type { HetznerSettings, Project } from './project.js';
import type { RateLimits } from './rate-limit.js';
import type { Router } from './router.js';
import type { Table } from './table.js';
import * as views from './views.js';

function listers(project: Project) {
  const lister =
    <T extends Resource, View>(table: Table<T>, view: (resource: T, project: Project) => View) =>
    () =>
      table.all().map((resource) => view(resource, project));
  return {
    servers: lister(project.servers, views.serverView),
    networks: lister(project.networks, views.networkView),
    load_balancers: lister(project.balancers, views.balancerView),
    firewalls: lister(project.firewalls, views.firewallView),
    primary_ips: lister(project.primaryIps, views.primaryIpView),
    placement_groups: lister(project.placementGroups, views.placementGroupView),
    ssh_keys: lister(project.sshKeys, views.sshKeyView),
    volumes: lister(project.volumes, views.volumeView),
    images: lister(project.images, views.imageView),
    zones: lister(project.zones, views.zoneView),
    rrsets: () =>
      project.zones.all().flatMap((zone) => [...zone.recordSets.values()].map((set) => views.recordSetView(set, zone))),
  };
}

type Listers = ReturnType<typeof listers>;
export type HetznerKind = keyof Listers;
type Protectable = 'servers' | 'networks' | 'load_balancers' | 'primary_ips' | 'volumes';
type Labelled = Protectable | 'firewalls' | 'placement_groups' | 'ssh_keys';

/** A copy that later changes do not reach. */
export const copyOf = <T>(value: T): T => (value === undefined ? value : (JSON.parse(JSON.stringify(value)) as T));

/** Looks at the simulated project, and changes it as a person or another program would. None of it is traffic. */
export class HetznerControls {
  readonly token = randomBytes(32).toString('hex');
  readonly readOnlyToken = randomBytes(32).toString('hex');
  readonly settings: HetznerSettings;
  /** Set `remaining` to spend or restore the allowance. */
  readonly rateLimit: { remaining: number };
  /** The same, for paths with `/actions`. */
  readonly actionRateLimit: { remaining: number };
  readonly #project: Project;
  readonly #router: Router;
  readonly #observers: Set<(exchange: Exchange) => void>;

  constructor(project: Project, router: Router, rateLimits: RateLimits, observers: Set<(exchange: Exchange) => void>) {
    this.settings = project.settings;
    this.rateLimit = rateLimits.others;
    this.actionRateLimit = rateLimits.actions;
    this.#project = project;
    this.#router = router;
    this.#observers = observers;
  }

  /** Resources as the API shows them, without lag. */
  list<Kind extends HetznerKind>(kind: Kind): ReturnType<Listers[Kind]> {
    return copyOf(listers(this.#project)[kind]()) as ReturnType<Listers[Kind]>;
  }

  /** All that a cluster could leave behind, as "kind/name": everything but images and DNS. */
  inventory(): string[] {
    const { servers, networks, balancers, firewalls, primaryIps, placementGroups, sshKeys, volumes } = this.#project;
    const tables = [servers, networks, balancers, firewalls, primaryIps, placementGroups, sshKeys, volumes];
    return tables.flatMap((table) => table.all().map(({ kind, name }) => `${kind}/${name}`)).sort();
  }

  /** Every operation that is simulated. */
  operations(): string[] {
    return this.#router.operations();
  }

  /** Returns a function that ends the subscription. */
  onExchange(listener: (exchange: Exchange) => void): () => void {
    this.#observers.add(listener);
    return () => void this.#observers.delete(listener);
  }

  /** Any API call, with its actions finished at once. Throws what the API would refuse. */
  byHand(method: 'GET' | 'POST' | 'PUT' | 'DELETE', path: string, body: object = {}): unknown {
    const [bare = '', query] = path.split('?');
    return copyOf(this.#router.route(method, bare, new URLSearchParams(query)).run(body, 'instant').body);
  }

  deleteServer(name: string): void {
    this.byHand('DELETE', `/servers/${idOf(this.#project.servers, name)}`);
  }

  stopServer(name: string): void {
    this.byHand('POST', `/servers/${idOf(this.#project.servers, name)}/actions/poweroff`);
  }

  startServer(name: string): void {
    this.byHand('POST', `/servers/${idOf(this.#project.servers, name)}/actions/poweron`);
  }

  /** Turns delete protection on or off, as in the Console. */
  setProtection(kind: Protectable, name: string, isProtected = true): void {
    const body = { delete: isProtected, ...(kind === 'servers' && { rebuild: isProtected }) };
    this.byHand('POST', `${this.#pathOf(kind, name)}/actions/change_protection`, body);
  }

  /** Takes every label off. */
  removeLabels(kind: Labelled, name: string): void {
    this.byHand('PUT', this.#pathOf(kind, name), { labels: {} });
  }

  #pathOf(kind: Labelled, name: string): string {
    const found = this.list(kind).find((resource) => resource.name === name);
    if (!found) throw new Error(`The sandbox has no "${name}" among its ${kind}.`);
    return `/${kind}/${found.id}`;
  }

  /** A running Debian server of someone else's, optionally in a network of the given name. Returns its id. */
  addServer({ name, labels, location = 'nbg1', network, ip }: ForeignServer): number {
    this.byHand('POST', '/servers', { name, labels, location, server_type: 'ccx13', image: 'debian-13' });
    const id = idOf(this.#project.servers, name);
    if (network) {
      const attachment = { network: idOf(this.#project.networks, network), ip };
      this.byHand('POST', `/servers/${id}/actions/attach_to_network`, attachment);
    }
    return id;
  }

  /** A balancer in the named network, as Hetzner's cloud controller makes for a Service. Returns its id. */
  addControllerBalancer({ network: networkName, location = 'nbg1' }: { network: string; location?: string }): number {
    const network = this.#project.networks.get(idOf(this.#project.networks, networkName));
    const uid = randomUUID();
    const name = `a${uid.replaceAll('-', '')}`.slice(0, 32);
    const check = { protocol: 'tcp', port: 30080, interval: 15, timeout: 10, retries: 3 };
    const nodes = [...network.members.values()].filter(
      ({ owner, state }) => owner.kind === 'server' && state === 'attached',
    );
    this.byHand('POST', '/load_balancers', {
      name,
      location,
      load_balancer_type: 'lb31',
      network: network.id,
      labels: { 'hcloud-ccm/service-uid': uid },
      services: [
        { protocol: 'tcp', listen_port: 80, destination_port: 30080, proxyprotocol: false, health_check: check },
      ],
      targets: nodes.map(({ owner: { id } }) => ({ type: 'server', server: { id }, use_private_ip: true })),
    });
    return idOf(this.#project.balancers, name);
  }

  /** A volume on the named server, as Hetzner's CSI driver makes for a claim. Returns its id. */
  addCsiVolume({ server }: { server: string }): number {
    const name = `pvc-${randomUUID()}`;
    const labels = { 'managed-by': 'csi-driver', 'pv-name': name, 'pvc-name': 'data', 'pvc-namespace': 'default' };
    this.byHand('POST', '/volumes', { name, labels, size: 10, server: idOf(this.#project.servers, server) });
    return idOf(this.#project.volumes, name);
  }

  /** A DNS zone, such as "example.com". Returns its id. */
  addZone(name: string, mode: 'primary' | 'secondary' = 'primary'): number {
    this.byHand('POST', '/zones', { name, mode });
    return idOf(this.#project.zones, name);
  }
}

export interface ForeignServer {
  readonly name: string;
  readonly labels?: Labels;
  /** Default: nbg1. */
  readonly location?: string;
  readonly network?: string;
  readonly ip?: string;
}

function idOf<T extends Resource>(table: Table<T>, name: string): number {
  const found = table.named(name);
  if (!found) throw new Error(`The sandbox has no ${table.kind} named "${name}".`);
  return found.id;
}
