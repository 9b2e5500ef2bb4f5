// What a cloud package implements. `createCloud` and `taloskit/cluster` build everything else on it.
import type { Change } from './changes.js';
import type { Step } from './graph.js';
import type { Labels } from './labels.js';
import type { CallOptions } from './progress.js';
import type { ClusterRecord } from './record.js';
import type { ClusterConfigs, NodePool, Platforms, Role, TalosImage } from './topology.js';

export interface BalancerService {
  /** TCP. */
  readonly port: number;
  /** Default: `port`. */
  readonly targetPort?: number;
  /** Default: false. */
  readonly proxyProtocol?: boolean;
}

export interface BalancerOptions {
  /** Hetzner only. Default: the smallest that holds the services and targets. */
  readonly type?: string;
  /** Sent to the zone's workers. */
  readonly services?: readonly BalancerService[];
  /** The worker pools behind `services`. Default: all of the zone's. */
  readonly pools?: readonly string[];
}

export interface ZoneOptions {
  readonly pool: NodePool;
  /** A Hetzner location or an AWS region. */
  readonly location: string;
  /** A snapshot or AMI id. Default: found by Talos version, extensions and architecture. */
  readonly image?: string;
  readonly router?: { readonly type?: string; readonly image?: string };
  /** A small Debian server inside the zone, for trying its network. Default: false. */
  readonly testClient?: boolean;
  /** Default: one where the zone is private and has control planes or services. */
  readonly loadBalancer?: false | BalancerOptions;
}

export interface CloudOptions<Zone extends ZoneOptions> {
  readonly cluster: string;
  readonly talos: TalosImage;
  readonly zones: readonly Zone[];
}

export type ServerRole = Role | 'router' | 'test-client';

export interface Server {
  /** The cloud's id, which a new server of the same name does not share. */
  readonly id: string;
  readonly name: string;
  readonly provider: string;
  readonly location: string;
  readonly zone: string;
  readonly role: ServerRole;
  /** Private. Absent until the server is attached to its network. */
  readonly address?: string;
  readonly type: string;
  readonly running: boolean;
  /** Carries `LABELS.retiring`. */
  readonly retiring: boolean;
}

export interface LiveZone {
  readonly name: string;
  readonly provider: string;
  /** From its network's labels. Absent if the zone has no network. */
  readonly record?: ClusterRecord;
  /** Public addresses that reach this zone's existing control planes, whether or not the spec still has them. */
  readonly endpoints: readonly string[];
}

/** What carries the cluster's ownership labels. */
export interface Inventory {
  /** Every zone that has any resource, including zones dropped from the spec. */
  readonly zones: readonly LiveZone[];
  readonly servers: readonly Server[];
}

/** A change to a node or router that a cloud never makes by itself, since the cluster must be prepared first. */
export type ServerOperation = { readonly server: Server; readonly reason: string } & (
  { readonly action: 'delete' | 'replace' } | { readonly action: 'resize'; readonly type: string }
);

export interface DriverPlan {
  /** Creations and harmless updates. The step after which a server runs has the id `server/NAME`. */
  readonly steps: readonly Step[];
  readonly operations: readonly ServerOperation[];
  /** Deletes what the spec dropped, other than nodes. Runs only once `operations` are done. */
  readonly cleanup: readonly Step[];
  readonly notices: readonly string[];
  /** Whether this cloud keeps the endpoint's DNS records. */
  readonly managesDns?: boolean;
}

export interface DestroyOptions extends CallOptions {
  /** Also delete volumes that were made from inside the cluster. Default: false. */
  readonly deleteVolumes?: boolean;
}

export interface DestroyPlan {
  readonly steps: readonly Step[];
  /** What will remain and still cost money, a sentence each. */
  readonly leftovers: readonly string[];
}

export interface CostEstimate {
  readonly currency?: string;
  /** Net, per month, of what exists and of what the spec asks for. */
  readonly current: number;
  readonly planned: number;
  readonly unpriced: readonly string[];
}

/** One observation of a cloud. Its methods read, at most, catalogues; only the steps they return write. */
export interface CloudView {
  readonly inventory: Inventory;
  /** For the spec's zones, with `STAND_IN_ADDRESS` where nothing is reserved yet. */
  readonly platforms: Platforms;
  /** Secures the missing public addresses. Observe again afterwards. */
  readonly reserveSteps: readonly Step[];
  /**
   * Throws for what the cloud would refuse: unknown locations, types out of stock, oversized user data.
   * Steps planned from stand-ins are only for show. `record` goes on networks that are created.
   */
  plan(input: { configs: ClusterConfigs; record: ClusterRecord }, options: CallOptions): Promise<DriverPlan>;
  /** Networks go last, so that an interrupted destroy still finds the record. */
  planDestroy(options: DestroyOptions): Promise<DestroyPlan>;
  cost(options: CallOptions): Promise<CostEstimate>;
}

/** A free resource with a unique name. */
export interface LockStore {
  /** False if the name is taken. */
  create(labels: Labels, options: CallOptions): Promise<boolean>;
  read(options: CallOptions): Promise<{ id: string; labels: Labels } | undefined>;
  /** False if that lock is gone. Must not queue behind other requests. */
  renew(id: string, labels: Labels, options: CallOptions): Promise<boolean>;
  /** Succeeds if it is already gone, and never removes a later lock of the same name. */
  remove(id: string, options: CallOptions): Promise<void>;
}

export interface ObserveOptions extends CallOptions {
  /** Where to look besides the spec's locations: those of the record. */
  readonly locations?: readonly string[];
  /** Servers to see as if they were retiring, so that a replacement is checked before anything is marked. */
  readonly assumeRetiring?: readonly string[];
}

/** Every write can be repeated, and returns once its effect is complete. */
export interface CloudDriver {
  readonly provider: string;
  readonly cluster: string;
  readonly zones: readonly ZoneOptions[];
  /** Offline: as `CloudView.platforms` before anything is reserved. */
  readonly standIns: Platforms;
  /** Sees everything that this driver has itself created or deleted, even where the cloud's reads lag. */
  observe(options: ObserveOptions): Promise<CloudView>;
  /** The name of any cluster in this project (in the spec's locations) whose `FINGERPRINT_LABEL` has this value. */
  findCluster(fingerprint: string, options: CallOptions): Promise<string | undefined>;
  /** Puts the record on each of the cluster's networks that exists now and holds another. */
  writeRecord(record: ClusterRecord, options: ObserveOptions): Promise<void>;
  /** Any two runs on one cluster must have a store in common. */
  lockStores(locations: readonly string[]): readonly LockStore[];
  retireServer(server: Server, options: CallOptions): Promise<void>;
  deleteServer(server: Server, options: CallOptions): Promise<void>;
  /** Stops it, changes its type with the disk kept, and starts it. */
  resizeServer(server: Server, type: string, options: CallOptions): Promise<void>;
}

/** How talos-apply reaches the server under a node or router. */
export interface ServerControl {
  retire(server: Server, options: CallOptions): Promise<void>;
  delete(server: Server, options: CallOptions): Promise<void>;
  resize(server: Server, type: string, options: CallOptions): Promise<void>;
  /** Makes a deleted server again, from the spec. */
  recreate(server: Server, options: CallOptions): Promise<void>;
}

export interface CloudPlan {
  readonly changes: readonly Change[];
  /** Left for `taloskit/cluster`, which drains nodes and guards quorum. */
  readonly pending: readonly Change[];
  readonly notices: readonly string[];
}
