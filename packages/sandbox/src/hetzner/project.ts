import type { Clock } from '../clock.js';
import type { HostWorld } from '../hosts.js';
import { Actions } from './actions.js';
import { publicAddress } from './addresses.js';
import { limitReached } from './errors.js';
import type * as model from './model.js';
import { Table, type Registry } from './table.js';

/** Every setting can also be changed while the sandbox runs. */
export interface HetznerSettings {
  /** What happens to a change while its resource is busy. Default: "refuse", with `locked` or `conflict`. */
  whenBusy: 'refuse' | 'queue';
  /** Simulated seconds for which lists omit a new resource. Default: 0. */
  listLagSeconds: number;
  /** The most of each kind, such as `{ servers: 5 }`. Default: only 50 placement groups. */
  quotas: Record<string, number>;
  /** Whether a type can be ordered, by "cax11" or "cax11@nbg1". Default: all but the cx line. */
  stock: Record<string, boolean>;
  /** What the catalogue says instead, with the same keys. Default: the truth. */
  listedStock: Record<string, boolean>;
  /** Whether an order with no stock is refused, or accepted and its action fails. Default: "refuse". */
  whenSoldOut: 'refuse' | 'fail';
  /** Whether volumes still have `server` beside `assignee`, as they do until 2027-10-27. Default: true. */
  volumesNameServer: boolean;
  /** Makes downloads in the rescue system break off. Default: false. */
  failDownloads: boolean;
}

export interface ProjectOptions {
  readonly clock: Clock;
  readonly world: HostWorld;
  readonly seed: number;
  readonly settings?: Partial<HetznerSettings> | undefined;
}

/** A Hetzner Cloud project: the resources that one API token gives access to. */
export class Project implements Registry {
  readonly clock: Clock;
  readonly world: HostWorld;
  readonly settings: HetznerSettings;
  readonly actions: Actions;
  readonly servers = new Table<model.Server>('server', this);
  readonly networks = new Table<model.Network>('network', this);
  readonly balancers = new Table<model.Balancer>('load_balancer', this);
  readonly firewalls = new Table<model.Firewall>('firewall', this);
  readonly primaryIps = new Table<model.PrimaryIp>('primary_ip', this);
  readonly placementGroups = new Table<model.PlacementGroup>('placement_group', this);
  readonly sshKeys = new Table<model.SshKey>('ssh_key', this);
  readonly images = new Table<model.Image>('image', this);
  readonly volumes = new Table<model.Volume>('volume', this);
  readonly zones = new Table<model.Zone>('zone', this);
  /** Every public address ever handed out, with what answers on it now. */
  readonly publicAddresses = new Map<string, model.Server | model.Balancer | undefined>();
  /** The reverse DNS names that were set, by address. */
  readonly reverseNames = new Map<string, string>();
  #lastId = 1000;

  constructor({ clock, world, seed, settings }: ProjectOptions) {
    this.clock = clock;
    this.world = world;
    const defaults: HetznerSettings = {
      whenBusy: 'refuse',
      listLagSeconds: 0,
      quotas: {},
      stock: {},
      listedStock: {},
      whenSoldOut: 'refuse',
      volumesNameServer: true,
      failDownloads: false,
    };
    this.settings = { ...defaults, ...structuredClone(settings) };
    const queues = () => this.settings.whenBusy === 'queue';
    this.actions = new Actions({ clock, seed, queues, changed: () => world.networkChanged() });
  }

  nextId(): number {
    return ++this.#lastId;
  }

  now(): number {
    return this.clock.now();
  }

  quota(plural: string): number {
    return this.settings.quotas[plural] ?? (plural === 'placement_groups' ? 50 : Infinity);
  }

  inStock(type: string, location: string): boolean {
    const { stock } = this.settings;
    return stock[`${type}@${location}`] ?? stock[type] ?? !type.startsWith('cx');
  }

  isListedInStock(type: string, location: string): boolean {
    const { listedStock } = this.settings;
    return listedStock[`${type}@${location}`] ?? listedStock[type] ?? this.inStock(type, location);
  }

  /** The addresses that balancers were given unasked count too, though the sandbox does not list them. */
  checkAddressRoom(wanted: number): void {
    const unlisted = this.balancers
      .all()
      .flatMap(({ addresses }) => Object.values(addresses).filter((it) => !it.primary));
    const total = this.primaryIps.all().length + unlisted.length + wanted;
    if (wanted > 0 && total > this.quota('primary_ips')) limitReached('primary_ip_limit');
  }

  newAddress(type: 'ipv4' | 'ipv6'): string {
    const address = publicAddress(type, this.publicAddresses.size + 1);
    this.publicAddresses.set(address, undefined);
    return address;
  }
}
