import { status } from '@grpc/grpc-js';
import { commonProto, machineProto } from '@taloskit/talos-client';
import { minorOf } from '../config/versions.js';
import { reaches } from '../network/reach.js';
import { PORTS } from '../network/addresses.js';
import { all } from '../steps.js';
import { findControlPlane, throughBalancer } from '../talos/control-planes.js';
import { ETCD_PORTS, healthyEtcd, type EtcdCluster, type EtcdData } from '../talos/etcd-cluster.js';
import { leaveEtcd } from '../talos/etcd-service.js';
import { packSnapshot } from '../talos/etcd-snapshot.js';
import type { TalosNode } from '../talos/node.js';
import { inChunks } from './inspection-methods.js';
import { activeConfig, ADMIN, method, OPERATOR, READER, GrpcError, type Call } from './method.js';

const { MachineServiceService: service } = machineProto;
const READ = { roles: READER, controlPlaneOnly: true };
const WRITE = { roles: ADMIN, controlPlaneOnly: true, write: true };
const TIME_SYNC_WAIT = 5;
const RECONNECT_WAIT = 5;
const DATABASE_BYTES = 4_194_304n;

/** Some calls go to any control plane that answers, so a node that has not joined yet can make them too. */
export function anyEtcd(node: TalosNode): EtcdCluster {
  const ca = node.boot?.config?.field('cluster.etcd.ca.crt');
  const peer = findControlPlane(node, ETCD_PORTS.client, (other) =>
    other.boot?.config?.field('cluster.etcd.ca.crt') === ca && healthyEtcd(other)
      ? reaches(node, other, ETCD_PORTS.client)
      : undefined,
  );
  const cluster = peer && healthyEtcd(peer.node);
  if (!cluster) throw new Error('etcdserver: no leader');
  return cluster;
}

type Local = Pick<Call, 'node' | 'boot' | 'abandoned'>;

/** The node's client waits for its etcd for as long as the caller does. */
async function localEtcd({ node, boot, abandoned }: Local): Promise<EtcdData> {
  while (!abandoned()) {
    const { etcd } = node.ephemeral;
    if (etcd?.cluster.runs(etcd.member)) return etcd;
    await boot.sleep(RECONNECT_WAIT);
  }
  throw new GrpcError(status.CANCELLED, 'context canceled');
}

async function localLeaderEtcd(call: Local): Promise<EtcdCluster> {
  const { cluster, member } = await localEtcd(call);
  if (member.learner) throw new Error('etcdserver: rpc not supported for learner');
  if (!cluster.serves(member)) throw new Error('etcdserver: no leader');
  return cluster;
}

/** For the critical path: a careful client sends Bootstrap only after finding no etcd data on any control plane. */
function earliestBootstrap({ node, entry }: Pick<Call, 'node' | 'entry'>): number {
  const peers = [...node.directory.controlPlanes].filter(
    ({ boot }) => boot?.config?.field('machine.ca.crt') === node.boot?.config?.field('machine.ca.crt'),
  );
  const probed = peers.map(
    (peer) => all(peer.boot?.steps.earliest('etcd-prepare'), reaches(entry, peer, PORTS.apid)) ?? 0,
  );
  return Math.max(throughBalancer(entry, entry.boot?.steps.earliest('trustd') ?? 0), ...probed);
}

async function bootstrap(call: Pick<Call, 'node' | 'boot' | 'entry'>, request: machineProto.BootstrapRequest) {
  const { node, boot } = call;
  const config = activeConfig(call);
  const minor = minorOf(node.release.version);
  if (!boot.steps.done('cri')) throw new GrpcError(status.FAILED_PRECONDITION, 'bootstrap is not available yet');
  if (!config.controlPlane) {
    throw minor >= 13
      ? new GrpcError(status.UNIMPLEMENTED, 'bootstrap is only available on control plane nodes')
      : new GrpcError(status.FAILED_PRECONDITION, 'bootstrap can only be performed on a control plane node');
  }
  if (minor >= 14 && !config.field('cluster.etcd.ca.crt')) {
    throw new GrpcError(status.INVALID_ARGUMENT, 'etcd is not configured, bootstrap is not possible');
  }
  if (!boot.steps.done('time')) await boot.sleep(TIME_SYNC_WAIT);
  if (!boot.steps.done('time')) throw new GrpcError(status.FAILED_PRECONDITION, 'time is not in sync yet');
  if (node.ephemeral.etcd?.member.name) throw new GrpcError(status.ALREADY_EXISTS, 'etcd data directory is not empty');

  // The node asks no peer: if a cluster exists and the node has not joined it, this starts a second one.
  node.ephemeral.etcd = undefined;
  boot.etcdHalt = undefined;
  boot.etcdConfig = undefined;
  boot.bootstrap = {
    earliest: earliestBootstrap(call),
    recover: request.recoverEtcd,
    skipHashCheck: request.recoverSkipHashCheck,
  };
  node.advance();
  return {};
}

export const etcdMethods = [
  method(service.bootstrap, machineProto.Bootstrap, { roles: ADMIN, write: true }, bootstrap),

  method(service.etcdMemberList, machineProto.EtcdMembers, READ, async (call, { queryLocal }) => {
    const { members } = queryLocal ? await localLeaderEtcd(call) : anyEtcd(call.node);
    return {
      legacyMembers: members.map(({ name }) => name),
      members: members.map(({ id, name, address, learner }) => ({
        id,
        hostname: name,
        peerUrls: [`https://${address}:${ETCD_PORTS.peer}`],
        clientUrls: name ? [`https://${address}:${ETCD_PORTS.client}`] : [],
        isLearner: learner,
      })),
    };
  }),

  method(service.etcdStatus, machineProto.EtcdStatus, READ, async (call) => {
    const { cluster, member } = await localEtcd(call);
    const leader = cluster.serves(member) ? cluster.leader : undefined;
    const alarms = cluster.members.flatMap(({ id, alarm }) => (alarm ? [`memberID:${id} alarm:${alarm}`] : []));
    return {
      memberStatus: {
        memberId: member.id,
        leader: leader?.id ?? 0n,
        isLearner: member.learner,
        raftTerm: BigInt(cluster.term),
        dbSize: DATABASE_BYTES,
        dbSizeInUse: DATABASE_BYTES,
        errors: leader ? alarms : ['etcdserver: no leader', ...alarms],
      },
    };
  }),

  method(service.etcdAlarmList, machineProto.EtcdAlarm, READ, async (call) => ({
    memberAlarms: (await localLeaderEtcd(call)).members.flatMap(({ id, alarm }) =>
      alarm ? [{ memberId: id, alarm: machineProto.EtcdMemberAlarm_AlarmType[alarm] }] : [],
    ),
  })),

  method(service.etcdLeaveCluster, machineProto.EtcdLeaveCluster, WRITE, ({ node, boot }) => {
    leaveEtcd(node, boot);
    return {};
  }),

  method(service.etcdRemoveMemberById, machineProto.EtcdRemoveMemberByID, WRITE, ({ node }, { memberId }) => {
    const cluster = anyEtcd(node);
    const member = cluster.members.find(({ id }) => id === memberId);
    if (!member) throw new GrpcError(status.NOT_FOUND, 'etcdserver: member not found');
    cluster.remove(member);
    return {};
  }),

  method(service.etcdForfeitLeadership, machineProto.EtcdForfeitLeadership, WRITE, async (call) => {
    const cluster = await localLeaderEtcd(call);
    if (cluster.members.length === 1) throw new Error('cannot forfeit leadership, only one member');
    return { member: cluster.leader?.node === call.node ? cluster.moveLeader().name : '' };
  }),

  method(service.etcdSnapshot, commonProto.Data, { ...READ, roles: [...OPERATOR, 'os:etcd:backup'] }, async (call) =>
    inChunks(packSnapshot((await localEtcd(call)).cluster.kube.snapshot()), 32 * 1024),
  ),

  method(service.etcdRecover, machineProto.EtcdRecover, WRITE, ({ node, boot }, _first, chunks) => {
    if (!boot.steps.done('cri'))
      throw new GrpcError(status.FAILED_PRECONDITION, 'etcd service is not ready for recovery yet');
    node.ephemeral.recoverySnapshot = Buffer.concat(chunks.map(({ bytes }) => bytes));
    return {};
  }),
];
