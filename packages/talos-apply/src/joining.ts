// Control planes join etcd one at a time, and each may lose minutes on the way.
import { NotYet, TaloskitError, anySignal, pause, waitFor, type CallOptions } from '@taloskit/core';
import { etcdService, isMemberAt, listMembers, memberFault, probeEtcdData } from './etcd.js';
import { nodeWait, type Fleet, type NodeRef } from './fleet.js';

/** Talos tries for ten minutes to have a learner promoted, and then never again, not even after a reboot. */
const GIVES_UP_AFTER_MS = 630_000;
/** So that neither a clock that is off nor a pause of this process decides alone. */
const LEAST_SIGHTINGS = 30;
const LOOKS_PER_LIMIT = 20;
const STUCK_LEARNER = 'stuck-learner';

export const isStuckLearner = (error: unknown) => error instanceof TaloskitError && error.serviceCode === STUCK_LEARNER;

function stuckLearnerError({ name }: NodeRef): TaloskitError {
  return new TaloskitError(`${name} is a learner in etcd, and Talos has given up having it promoted.`, {
    code: 'failed',
    serviceCode: STUCK_LEARNER,
    hint: `Its etcd data must go: run \`taloskit apply --allow-data-loss\` or \`taloskit replace ${name}\`, or reset its EPHEMERAL partition. If that repeats, add fewer control planes at once.`,
  });
}

/** Waits until a control plane is a healthy voter. The time limit starts anew whenever etcd gains a member or a voter. */
export async function waitForVoter(fleet: Fleet, node: NodeRef, options: CallOptions): Promise<void> {
  const whyNotYet = voterProbe(fleet, node, options);
  const ended = new AbortController();
  let hasGrown = false;
  const watching = { ...options, signal: anySignal(ended.signal, options.signal) };
  // It ends only by its signal.
  watchGrowth(fleet, () => (hasGrown = true), watching).catch(() => undefined);
  const probe = async () => {
    if (hasGrown) return 'grown';
    const reason = await whyNotYet();
    return reason === undefined ? 'voter' : new NotYet(reason);
  };
  const hint = 'etcd takes no new member while another is down: bring that one back, or run `taloskit replace` on it.';
  try {
    while ((await waitFor(`etcd on ${node.name}`, probe, nodeWait(fleet, options, hint, 1000))) === 'grown') {
      hasGrown = false;
    }
  } finally {
    ended.abort();
  }
}

async function watchGrowth(fleet: Fleet, onGrowth: () => void, options: CallOptions): Promise<never> {
  const seen = new Set<string>();
  for (;;) {
    await pause(fleet.nodeTimeoutMs / LOOKS_PER_LIMIT, { signal: options.signal });
    const members = await listMembers(fleet, options).catch(() => []);
    const { size } = seen;
    for (const { id, isLearner } of members) seen.add(`${id} ${isLearner}`);
    if (size > 0 && seen.size > size) onGrowth();
  }
}

/** Gives a function that tells why the node is no healthy voter now. */
function voterProbe(fleet: Fleet, node: NodeRef, options: CallOptions): () => Promise<string | undefined> {
  const api = fleet.talos(node);
  let isRebooted = false;
  let sightings = 0;
  let firstSeen: number | undefined;

  /** Talos stops trying to join after half an hour. With no data, the node can be rebooted at no risk. */
  const rebootIfEmpty = async () => {
    if (isRebooted || (await probeEtcdData(api, options)).data !== 'empty') return;
    await api.reboot(options);
    isRebooted = true;
  };

  return async () => {
    const { state, startedAt } = await etcdService(api, options);
    if (state === 'Failed') await rebootIfEmpty();
    if (state !== 'Running') return `its service is ${state.toLowerCase()}`;
    const { isLearner, leader } = await api.etcdStatus(options);
    if (isLearner) {
      firstSeen ??= Date.now();
      const age = Date.now() - Math.min(firstSeen, startedAt?.getTime() ?? Infinity);
      const isLate = age > GIVES_UP_AFTER_MS * (options.timeScale ?? 1);
      if (leader !== 0n && ++sightings >= LEAST_SIGHTINGS && isLate) throw stuckLearnerError(node);
      return 'it is a learner, and looks for a member to promote it';
    }
    const member = (await listMembers(fleet, options, [node])).find((each) => isMemberAt(each, node));
    return member ? memberFault(fleet, member, options) : 'it has not joined';
  };
}
