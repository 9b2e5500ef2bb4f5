import type { Clock } from '../clock.js';
import type { HostWorld } from '../hosts.js';
import { Actions } from './actions.js';
import { publicAddress } from './addresses.js';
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
  #lastId = 1000;

  constructor({ clock, world, seed, settings }: ProjectOptions) {
    this.clock = clock;
    this.world = world;
    const defaults: HetznerSettings = {
      whenBusy: 'refuse',
      listLagSeconds: 0,
      quotas: {},
      stock: {},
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

  newAddress(type: 'ipv4' | 'ipv6'): string {
    const address = publicAddress(type, this.publicAddresses.size + 1);
    this.publicAddresses.set(address, undefined);
    return address;
  }
}
