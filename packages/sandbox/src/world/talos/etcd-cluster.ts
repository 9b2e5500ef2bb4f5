import { randomBytes } from 'node:crypto';
import type { Clock } from '../../clock.js';
import { KubeCluster } from '../../kubernetes/index.js';
import type { Traffic } from '../../traffic.js';
import { reaches, type NetworkNode } from '../network/reach.js';
import type { Cause, Records } from '../records.js';
import type { SnapshotContent } from './etcd-snapshot.js';
import { NodeIndex } from './node-index.js';

export const ETCD_PORTS = { client: 2379, peer: 2380 } as const;

/** What a member keeps in its data directory. */
export interface EtcdData {
  readonly cluster: EtcdCluster;
  readonly member: Member;
  readonly earliest: number;
}

interface EtcdHost extends NetworkNode {
  readonly ephemeral: { readonly etcd?: EtcdData | undefined };
}

interface EtcdEnvironment {
  readonly clock: Clock;
  readonly traffic: Traffic;
  readonly records: Records;
  readonly brokenImages: ReadonlySet<string>;
  changed(cause: Cause): void;
}

export interface Member {
  readonly id: bigint;
  readonly node: EtcdHost;
  readonly address: string;
  /** In simulated seconds. */
  readonly addedAt: number;
  /** Whether its data directory was made from a snapshot. */
  readonly restored: boolean;
  /** Empty until the member has started once. */
  name: string;
  learner: boolean;
  /** What took it down, until it runs again. */
  stoppedBy?: Cause | undefined;
  alarm?: 'NOSPACE' | 'CORRUPT' | undefined;
}

const majority = (voters: number) => Math.floor(voters / 2) + 1;

/** The membership and quorum of one etcd cluster, and the Kubernetes state that it stores. */
export class EtcdCluster {
  readonly kube: KubeCluster;
  readonly nodes: NodeIndex;
  members: Member[] = [];
  leader: Member | undefined;
  term = 1;
  /** When the membership last changed, for the critical path. */
  earliest = 0;
  readonly #environment: EtcdEnvironment;
  readonly #isRestored: boolean;

  constructor(environment: EtcdEnvironment, snapshot?: SnapshotContent) {
    this.#environment = environment;
    this.#isRestored = snapshot !== undefined;
    this.kube = new KubeCluster({
      clock: environment.clock,
      traffic: environment.traffic,
      brokenImages: environment.brokenImages,
      ...(snapshot && { snapshot: snapshot.objects, compacted: snapshot.compacted }),
    });
    this.nodes = new NodeIndex(this.kube);
  }

  get voters(): Member[] {
    return this.members.filter(({ learner }) => !learner);
  }

  runs(member: Member): boolean {
    const { ephemeral, boot } = member.node;
    return ephemeral.etcd?.member === member && this.members.includes(member) && !!boot?.steps.done('etcd');
  }

  /** Whether the member runs and is in touch with a leader. */
  serves(member: Member): boolean {
    return !!this.leader && this.#connected(member, this.leader);
  }

  /** Keeps the leader while it has a majority, and otherwise finds one that has. */
  elect(cause: Cause): void {
    const { voters, leader: before } = this;
    const { records, clock } = this.#environment;
    const down = voters.filter((voter) => !this.runs(voter));
    const taken = down.filter(({ stoppedBy }) => stoppedBy && stoppedBy !== 'injected');
    records.mostControlPlanesDown = Math.max(records.mostControlPlanesDown, taken.length);

    this.leader = [...voters.filter((voter) => voter === before), ...voters].find((voter) => this.#canLead(voter));
    if (this.leader && this.leader !== before) this.term++;
    if (this.leader || !before) return;
    const names = (members: Member[]) => members.map(({ node }) => node.spec.name);
    records.quorumLosses.push({ at: clock.now(), cause, voters: names(voters), down: names(down) });
  }

  /** Hands the lead to another voter, if one can take it. */
  moveLeader(): Member | undefined {
    const next = this.voters.find((voter) => voter !== this.leader && this.#canLead(voter));
    this.leader = next ?? this.leader;
    return next;
  }

  /** The first member is a voter; later ones start as learners. Throws where etcd would refuse. */
  add(node: EtcdHost, address: string): Member {
    const learner = this.members.length > 0;
    if (!this.voters.every((voter) => this.serves(voter))) throw new Error('etcdserver: unhealthy cluster');
    if (this.members.some((member) => member.address === address)) throw new Error('Peer URLs already exists');
    if (this.members.length > this.voters.length) throw new Error('etcdserver: too many learner members in cluster');
    const origin = { addedAt: this.#environment.clock.now(), restored: this.#isRestored && !learner };
    const member = { id: randomBytes(8).readBigUInt64BE(), node, address, name: '', learner, ...origin };
    this.members.push(member);
    return member;
  }

  /** Throws, as etcd's strict reconfiguration check does, if the rest could not keep a quorum. */
  remove(member: Member): void {
    const rest = this.voters.filter((voter) => voter !== member);
    if (rest.length === 0) throw new Error('etcdserver: re-configuration failed due to not enough started members');
    const active = rest.filter((voter) => this.serves(voter));
    if (!member.learner && this.serves(member) && active.length < majority(rest.length)) {
      throw new Error('etcdserver: unhealthy cluster');
    }
    this.members = this.members.filter((other) => other !== member);
    this.#environment.changed('call');
  }

  #connected(a: Member, b: Member): boolean {
    return this.runs(a) && this.runs(b) && reaches(a.node, b.node, ETCD_PORTS.peer) !== undefined;
  }

  #canLead(member: Member): boolean {
    const { voters } = this;
    return voters.filter((voter) => this.#connected(member, voter)).length >= majority(voters.length);
  }
}

/** The cluster that this node's etcd answers reads and writes for. */
export function healthyEtcd(node: EtcdHost): EtcdCluster | undefined {
  const { cluster, member } = node.ephemeral.etcd ?? {};
  return member && !member.learner && cluster?.serves(member) ? cluster : undefined;
}
