// Talos's `try` mode: a config that is not confirmed within a minute is undone by the node itself.
import { NotYet, TaloskitError, pause, retry, waitFor, withDeadline } from '@taloskit/core';
import type { CallOptions } from '@taloskit/core';
import { diffConfigs } from '@taloskit/talos-config';
import { faultOf } from './etcd.js';
import { nodeWait, type Fleet, type NodeRef } from './fleet.js';

/** A dropped packet gets no answer, and all attempts must fit well into Talos's minute. */
const ATTEMPT_MS = 5000;
const SEARCH_MS = 15_000;
/** Talos loads firewall rules and routes a moment after it replies. */
const REACTION_MS = 3000;
/** A balancer that picks at random misses one of its control planes this often in a row once in 3,000 times. */
const ATTEMPTS_PER_CONTROL_PLANE = 8;

/** Gives a node a config on trial, and returns once a new connection has reached it. The caller then confirms it. */
export async function tryConfig(fleet: Fleet, node: NodeRef, config: string, options: CallOptions): Promise<void> {
  const api = fleet.talos(node);
  const hasConfig = async (fresh: Fleet, call: CallOptions) => {
    const active = await fresh.talos(node).machineConfig('active', call);
    return active !== undefined && diffConfigs(active.reveal(), config).fields.length === 0;
  };
  const bootId = await retry(() => api.bootId(options), options);
  // Others would pass calls on to a control plane that shuts out its balancer, until the last had done the same.
  const isEntry = node.role === 'control-plane' && (await isAtEndpoint(fleet, bootId, options));

  let isSent = false;
  const send = async () => {
    // A second try would make the tried config the one to go back to, and the lost reply may be the config's doing.
    const isNeeded = isSent
      ? (await overNewConnection(fleet, hasConfig, options)) === false
      : !(await hasConfig(fleet, options));
    isSent = true;
    if (isNeeded) await api.applyConfiguration({ config, mode: 'try' }, options);
  };
  await retry(send, options);
  await pause(REACTION_MS, options);

  // It ends only with the trial, so that no later run finds the config active and takes it for good.
  const probe = async () => {
    const isShutOff = isEntry && !(await isAtEndpoint(fleet, bootId, options));
    const isOnTrial = await overNewConnection(fleet, hasConfig, options);
    if (isOnTrial === false) throw undoneError(node);
    return isOnTrial && !isShutOff ? undefined : new NotYet('no new connection reaches it');
  };
  await waitFor(
    `${node.name} with a config on trial`,
    probe,
    nodeWait(fleet, options, 'Restart its server, which undoes the config.'),
  );
}

function undoneError({ name }: NodeRef): TaloskitError {
  return new TaloskitError(`${name} could not be reached with its new config, and has gone back to the old one.`, {
    code: 'failed',
    hint: 'Check the firewall and network settings in its patches: it must admit your address, or that of its balancer.',
  });
}

/** Whether a new connection to one of the endpoints can land on the node of this boot. */
async function isAtEndpoint(fleet: Fleet, bootId: string, options: CallOptions): Promise<boolean> {
  const lands = (fresh: Fleet, call: CallOptions) =>
    Promise.any(
      fresh
        .endpoints()
        .map(async ({ api }) => (await api.bootId(call)) === bootId || Promise.reject(new Error('another node'))),
    );
  const deadline = Date.now() + SEARCH_MS;
  for (let left = ATTEMPTS_PER_CONTROL_PLANE * fleet.controlPlanes.length; left > 0 && Date.now() < deadline; left--) {
    if (await overNewConnection(fleet, lands, options)) return true;
  }
  return false;
}

/** A firewall lets open connections be, so they prove nothing. Undefined if there is no answer. */
async function overNewConnection(
  fleet: Fleet,
  ask: (fresh: Fleet, options: CallOptions) => Promise<boolean>,
  options: CallOptions,
): Promise<boolean | undefined> {
  const fresh = fleet.reopen();
  const deadline = { ...options, ms: ATTEMPT_MS, lateError: () => new Error('it does not answer') };
  try {
    return await withDeadline((signal) => ask(fresh, { ...options, signal }), deadline);
  } catch (error) {
    faultOf(options)(error);
    return undefined;
  } finally {
    fresh.close();
  }
}
