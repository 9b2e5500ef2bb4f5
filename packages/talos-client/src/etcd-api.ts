import { TaloskitError } from '@taloskit/core';
import { EtcdMemberAlarm_AlarmType as AlarmType, MachineServiceService as machine } from './generated/machine.js';
import type { EtcdApi } from './node-api.js';
import type { NodeCalls } from './node-calls.js';
import { checkSnapshot, snapshotProblem } from './snapshot.js';

const UPLOAD_CHUNK_BYTES = 256 * 1024;

export function etcdApi(calls: NodeCalls): EtcdApi {
  return {
    async etcdMembers(options) {
      // Otherwise the node asks whichever control plane answers, and two clusters would look like one.
      const { members } = await calls.unary(machine.etcdMemberList, { queryLocal: true }, options);
      return members.map(({ id, hostname, peerUrls, isLearner }) => ({ id, hostname, peerUrls, isLearner }));
    },

    async etcdStatus(options) {
      const { memberStatus } = await calls.unary(machine.etcdStatus, {}, options);
      const { memberId, leader, isLearner, errors } = calls.required(memberStatus, "etcd's status");
      return { memberId, leader, isLearner, errors };
    },

    async etcdAlarms(options) {
      const { memberAlarms } = await calls.unary(machine.etcdAlarmList, {}, options);
      return memberAlarms
        .filter(({ alarm }) => alarm !== AlarmType.NONE)
        .map(({ memberId, alarm }) => ({
          memberId,
          alarm: Object.entries(AlarmType).find(([, value]) => value === alarm)?.[0] ?? String(alarm),
        }));
    },

    async etcdLeave(options) {
      await calls.unary(machine.etcdLeaveCluster, {}, { ...options, slow: true, once: true });
    },

    async etcdRemoveMember(memberId, options) {
      await calls.unary(machine.etcdRemoveMemberById, { memberId }, options);
    },

    async etcdForfeitLeadership(options) {
      return (await calls.unary(machine.etcdForfeitLeadership, {}, options)).member;
    },

    async etcdSnapshot(options) {
      const snapshot = await calls.download(machine.etcdSnapshot, {}, options);
      const problem = snapshotProblem(snapshot);
      if (!problem) return snapshot;
      // Talos ends the stream normally when its own read from etcd breaks off.
      throw new TaloskitError(`The etcd snapshot from ${calls.name} ${problem}.`, {
        code: 'failed',
        transient: true,
        hint: 'Take it again, from another control plane if this repeats.',
      });
    },

    async etcdRecover(snapshot, options) {
      // The node accepts anything, and fails only when etcd starts.
      checkSnapshot(snapshot);
      const requests = Array.from({ length: Math.ceil(snapshot.length / UPLOAD_CHUNK_BYTES) }, (_, index) => ({
        metadata: undefined,
        bytes: snapshot.subarray(index * UPLOAD_CHUNK_BYTES, (index + 1) * UPLOAD_CHUNK_BYTES),
      }));
      await calls.send({ method: machine.etcdRecover, requests, slow: true, once: true }, options);
    },
  };
}
