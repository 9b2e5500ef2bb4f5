import { NotYet, TaloskitError, messageOf, retry, throwIfAborted, waitFor, withDeadline } from '@taloskit/core';
import type { CallOptions } from '@taloskit/core';
import type { NodeApi } from '@taloskit/talos-client';
import { firstAnswer, nodeWait, type Fleet, type NodeRef } from './fleet.js';

export interface EtcdMember {
  readonly id: bigint;
  readonly name: string;
  readonly address: string;
  readonly zone?: string;
  readonly isLearner: boolean;
  /** Why it is not a working member now. */
  readonly fault?: string;
}

export type EtcdData = { readonly data: 'present' | 'empty' } | { readonly data: 'unknown'; readonly reason: string };

const ETCD_FOLDER = '/var/lib/etcd';
const ETCD_ANSWER_MS = 10_000;

/** For reads whose failure means "down": enough tries that a bad network is not taken for a dead node. */
export function retryRead<T>(call: () => Promise<T>, options: CallOptions): Promise<T> {
  return retry(call, { ...options, attempts: 5, timeScale: (options.timeScale ?? 1) / 4 });
}

/** Turns a failure into its message, unless the run was interrupted. */
export function faultOf(options: CallOptions): (error: unknown) => string {
  return (error) => {
    throwIfAborted(options);
    return messageOf(error);
  };
}

export function isMemberAt(member: EtcdMember, node: Pick<NodeRef, 'address' | 'name'>): boolean {
  return member.address === node.address || member.name === node.name;
}

/** A node's etcd client waits for ever on an etcd that is stopped or has no leader. */
async function askEtcd<T>(api: NodeApi, call: (options: CallOptions) => Promise<T>, options: CallOptions): Promise<T> {
  const unavailable = (message: string) => new TaloskitError(message, { code: 'unavailable', transient: true });
  const state = await etcdState(api, options);
  if (state !== 'Running') throw unavailable(`its etcd service is ${state}`);
  const lateError = () => unavailable('its etcd is silent');
  return withDeadline((signal) => call({ ...options, signal }), { ...options, ms: ETCD_ANSWER_MS, lateError });
}

async function etcdState(api: NodeApi, options: CallOptions): Promise<string> {
  return (await api.services(options)).find(({ id }) => id === 'etcd')?.state ?? 'not started';
}

const statusOf = (api: NodeApi, options: CallOptions) => askEtcd(api, (call) => api.etcdStatus(call), options);

/** The member list, without asking each member. Any failure is transient: it is how a lost quorum looks. */
export async function listMembers(
  fleet: Fleet,
  options: CallOptions,
  ask = fleet.controlPlanes,
): Promise<EtcdMember[]> {
  const members = await firstAnswer(fleet, ask, (api) => askEtcd(api, (call) => api.etcdMembers(call), options)).catch(
    (error: unknown) => {
      throw new TaloskitError(`etcd does not answer: ${faultOf(options)(error)}`, {
        code: 'unavailable',
        transient: true,
      });
    },
  );
  const listed = members.map(({ id, hostname, peerUrls, isLearner }): EtcdMember => {
    const addresses = peerUrls.map((url) => new URL(url).hostname.replace(/^\[|\]$/g, ''));
    const node =
      fleet.controlPlanes.find(({ address }) => addresses.includes(address)) ??
      fleet.controlPlanes.find(({ name }) => name === hostname);
    return { id, isLearner, ...placeOf(node ?? { name: hostname, address: addresses[0] ?? '' }) };
  });
  if (listed.every((member) => fleet.controlPlanes.some((node) => isMemberAt(member, node)))) return listed;

  // A machine made elsewhere may be known to etcd by another name and address. Unmatched, it would pass the quorum gate.
  const unmatched = fleet.controlPlanes.filter((node) => !listed.some((member) => isMemberAt(member, node)));
  const idOf = (node: NodeRef) =>
    retryRead(() => statusOf(fleet.talos(node), options), options).then(({ memberId }) => memberId, faultOf(options));
  const ids = await Promise.all(unmatched.map(idOf));
  return listed.map((member) => ({ ...member, ...placeOf(unmatched[ids.indexOf(member.id)] ?? member) }));
}

const placeOf = ({ name, address, zone }: Pick<NodeRef, 'name' | 'address' | 'zone'>) => ({ name, address, zone });

/** The members, each asked itself how it is. */
export async function observeEtcd(fleet: Fleet, options: CallOptions): Promise<EtcdMember[]> {
  const members = await listMembers(fleet, options);
  return Promise.all(members.map(async (member) => ({ ...member, fault: await memberFault(fleet, member, options) })));
}

export async function memberFault(fleet: Fleet, member: EtcdMember, options: CallOptions): Promise<string | undefined> {
  const api = fleet.talos(fleet.controlPlanes.find((node) => isMemberAt(member, node)) ?? member);
  try {
    const status = await retryRead(() => statusOf(api, options), options);
    if (status.memberId !== member.id) return 'its address now belongs to another member';
    // Every member reports the whole cluster's alarms. Only its own corruption keeps one from working.
    const isOwn = (error: string) =>
      !error.includes('alarm:') || (error.includes('CORRUPT') && error.includes(String(member.id)));
    if (status.errors.some(isOwn)) return status.errors.filter(isOwn).join('; ');
    if (status.leader === 0n) return 'it has no leader';
    return member.isLearner ? 'it is still catching up' : undefined;
  } catch (error) {
    return faultOf(options)(error);
  }
}

/** The node's own test for "bootstrapped", which needs no quorum. Only a clean, empty listing proves "empty". */
export async function probeEtcdData(api: NodeApi, options: CallOptions): Promise<EtcdData> {
  try {
    const entries = await retryRead(() => api.listFiles(ETCD_FOLDER, options), options);
    const error = entries.find((entry) => entry.error)?.error;
    if (entries.some((entry) => entry.name !== '.' && !entry.error)) return { data: 'present' };
    return error || entries.length === 0 ? { data: 'unknown', reason: error ?? 'no listing' } : { data: 'empty' };
  } catch (error) {
    const reason = faultOf(options)(error);
    // The folder appears once the node has mounted its disk.
    return { data: 'unknown', reason: reason.includes('no such file') ? 'it is still starting' : reason };
  }
}

/** Waits until a control plane is a healthy voter. */
export async function waitForVoter(fleet: Fleet, node: NodeRef, options: CallOptions): Promise<void> {
  const api = fleet.talos(node);
  let isRebooted = false;
  const probe = async () => {
    const state = await etcdState(api, options);
    // Talos stops trying to join after half an hour. With no data, the node can be rebooted at no risk.
    if (state === 'Failed' && !isRebooted && (await probeEtcdData(api, options)).data === 'empty') {
      await api.reboot(options);
      isRebooted = true;
    }
    if (state !== 'Running') return new NotYet(`its service is ${state.toLowerCase()}`);
    const members = await listMembers(fleet, options, [node]);
    const member = members.find((each) => isMemberAt(each, node));
    const fault = member ? await memberFault(fleet, member, options) : 'it has not joined';
    return fault === undefined ? undefined : new NotYet(fault);
  };
  const hint = 'etcd takes no new member while another is down: bring that one back, or run `taloskit replace` on it.';
  await waitFor(`etcd on ${node.name}`, probe, nodeWait(fleet, options, hint, 1000));
}

/** Takes a member out of etcd: by its own leave while it is healthy, else by id through another member. */
export async function removeMember(fleet: Fleet, id: bigint, options: CallOptions): Promise<void> {
  const probe = async () => {
    const members = await observeEtcd(fleet, options);
    const member = members.find((each) => each.id === id);
    const survivor = members.find((each) => each.id !== id && !each.fault);
    if (!member) return undefined;
    if (!survivor) return new NotYet('no other member is healthy');
    try {
      if (member.fault) await fleet.talos(survivor).etcdRemoveMember(id, options);
      else {
        await fleet.talos(member).etcdForfeitLeadership(options);
        await fleet.talos(member).etcdLeave(options);
      }
      return new NotYet('it is still listed');
    } catch (error) {
      // The next read of the list tells whether it worked after all.
      return new NotYet(faultOf(options)(error));
    }
  };
  const hint = 'Check `taloskit health`. If most control planes are lost, use `taloskit etcd restore`.';
  await waitFor(`etcd member ${id.toString(16)} to leave`, probe, nodeWait(fleet, options, hint, 1000));
}
