import type { Disk, Host } from '../hosts.js';
import type { Architecture, BalancerType, Location, ServerType } from './catalogue.js';
import type { Labels, Selector } from './labels.js';

export interface Resource {
  readonly kind: string;
  readonly id: number;
  readonly created: string;
  /** In simulated seconds. */
  readonly createdAt: number;
  name: string;
  labels: Labels;
  isProtected: boolean;
  /** For the critical path: the earliest simulated time at which it could have reached its state. */
  earliestSeconds: number;
}

export interface Image extends Resource {
  readonly type: 'system' | 'snapshot';
  readonly architecture: Architecture;
  readonly diskSize: number;
  /** Undefined if it holds nothing that boots. */
  readonly disk: Disk | undefined;
  readonly createdFrom?: { id: number; name: string };
  status: 'creating' | 'available';
  description: string;
}

/** An address in a network. It is held before an attachment is complete, and for a while after a deletion. */
export interface Membership {
  readonly network: Network;
  readonly ip: string;
  readonly owner: Server | Balancer;
  aliases: readonly string[];
  state: 'attaching' | 'attached' | 'detaching';
  /** The API shows it, but the system has no such interface until it boots again. */
  isUnnoticed?: boolean;
}

export interface Rescue {
  readonly publicKeys: readonly string[];
  /** Ends the SSH sessions when the power goes. */
  readonly sessions: Set<{ destroy(): void }>;
  readonly enabledAt: number;
  /** When its SSH server starts, in simulated seconds. */
  readyAt: number;
}

export interface Server extends Resource {
  readonly kind: 'server';
  readonly location: Location;
  readonly image: Image;
  readonly userData: Buffer;
  readonly memberships: Set<Membership>;
  readonly addresses: { ipv4?: PrimaryIp; ipv6?: PrimaryIp };
  type: ServerType;
  diskSize: number;
  disk: Disk | undefined;
  /** Talos leaves its identity on a disk that it has run from. */
  hasRunTalos: boolean;
  status: 'initializing' | 'starting' | 'running' | 'stopping' | 'off' | 'migrating';
  host?: Host;
  /** When it first booted from its disk, in simulated seconds. */
  firstBootAt?: number;
  placementGroup?: PlacementGroup;
  /** For the next boot. */
  nextRescue?: Rescue;
  /** While it runs the rescue system. */
  rescue?: Rescue;
}

export interface Subnet {
  readonly type: string;
  readonly ip_range: string;
  readonly network_zone: string;
}

export interface Network extends Resource {
  ipRange: string;
  exposesRoutes: boolean;
  readonly gateway: string;
  readonly members: Map<string, Membership>;
  subnets: readonly Subnet[];
  routes: readonly { destination: string; gateway: string }[];
}

export interface Service {
  readonly protocol: string;
  readonly listen_port: number;
  readonly destination_port: number;
  readonly proxyprotocol: boolean;
  readonly http?: object;
  readonly health_check: {
    readonly protocol: string;
    readonly port: number;
    readonly interval: number;
    readonly timeout: number;
    readonly retries: number;
    readonly http?: { readonly tls?: boolean; readonly status_codes?: readonly string[] };
  };
}

/** One server, or all that a selector matches. */
export type ServerSelection =
  | { readonly type: 'server'; readonly server: { readonly id: number } }
  | {
      readonly type: 'label_selector';
      readonly label_selector: { readonly selector: string };
      readonly test: Selector;
    };

export type Target = ServerSelection & { readonly use_private_ip: boolean };

export interface Health {
  status: 'unknown' | 'healthy' | 'unhealthy';
  passed: boolean;
  /** How many checks in a row had that result. */
  streak: number;
}

export interface Balancer extends Resource {
  readonly kind: 'load_balancer';
  readonly location: Location;
  readonly memberships: Set<Membership>;
  readonly addresses: Readonly<Record<'ipv4' | 'ipv6', { readonly ip: string; readonly primary?: PrimaryIp }>>;
  /** The servers that its targets resolve to, with their health by listen port. */
  readonly backends: Map<Server, Map<number, Health>>;
  type: BalancerType;
  algorithm: { readonly type: string };
  isPublic: boolean;
  services: readonly Service[];
  targets: readonly Target[];
  connections: number;
}

export interface Rule {
  readonly direction: 'in' | 'out';
  readonly protocol: string;
  readonly port?: string;
  readonly source_ips: readonly string[];
  readonly destination_ips: readonly string[];
}

export interface Firewall extends Resource {
  rules: readonly Rule[];
  appliedTo: readonly ServerSelection[];
  /** It counts as in use for a moment after its last server has gone. */
  inUseUntil: number;
}

export interface PrimaryIp extends Resource {
  readonly type: 'ipv4' | 'ipv6';
  readonly ip: string;
  readonly location: Location;
  autoDelete: boolean;
  assignee?: Server | Balancer;
}

export interface PlacementGroup extends Resource {
  readonly servers: Set<Server>;
}

export interface SshKey extends Resource {
  readonly publicKey: string;
  readonly fingerprint: string;
}

export interface Volume extends Resource {
  size: number;
  readonly format: string | null;
  readonly location: Location;
  server?: Server;
}

export interface RecordSet {
  readonly name: string;
  readonly type: string;
  ttl: number | null;
  labels: Labels;
  isProtected: boolean;
  records: readonly { readonly value: string; readonly comment?: string }[];
}

export interface Zone extends Resource {
  readonly mode: 'primary' | 'secondary';
  ttl: number;
  /** Of a secondary zone. */
  primaries: readonly { readonly address: string; readonly port: number }[];
  /** By "name/type". */
  readonly recordSets: Map<string, RecordSet>;
}
