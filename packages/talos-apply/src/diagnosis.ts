// Says why a wait ran out: a wait sees only its own symptom.
import { TaloskitError, formatDuration, hasCode, type CallOptions } from '@taloskit/core';
import { chainOf, type Chain } from './chain.js';
import { faultOf } from './etcd.js';
import type { Fleet, NodeRef } from './fleet.js';
import { describeFault, hintFor, inChainOrder, type Fault, type Link } from './links.js';
import { lastLogLine } from './log-line.js';
import { takeVitals } from './vitals.js';

/** With these broken, a wait's own advice, such as to replace the node or to restore etcd, would do harm. */
const OVERRULING: readonly Link[] = ['router', 'balancer', 'kubelet', 'cni'];
const LOG_LINES = 5;
const DIAGNOSIS_LASTS_MS = 10_000;

/** Adds its last log line to the fault of a kubelet. */
export async function withLogLine(fleet: Fleet, fault: Fault, options: CallOptions): Promise<Fault> {
  const node = fault.link === 'kubelet' && fleet.nodes.find(({ name }) => name === fault.name);
  if (!node) return fault;
  const api = fleet.talos(node);
  const line = await Promise.all([
    api.serviceLog({ id: 'kubelet', lines: LOG_LINES }, options),
    api.machineConfig('active', options),
  ]).then(
    ([log, config]) => config && lastLogLine(log.reveal(), config.reveal()),
    // One that never started has no log.
    (error: unknown) => void faultOf(options)(error),
  );
  return line ? { ...fault, reason: `${fault.reason}; its last log line: ${line}` } : fault;
}

interface Diagnosis {
  readonly chain: Promise<Chain>;
  hasQuotedLog: boolean;
}

const diagnoses = new WeakMap<Fleet, Diagnosis>();

/** One serves all the waits that end together. */
function sharedDiagnosis(fleet: Fleet, options: CallOptions): Diagnosis {
  const running = diagnoses.get(fleet);
  if (running) return running;
  // The run may have made or deleted servers since it last asked the clouds.
  const outages = fleet.cloud?.observe(options).catch((error: unknown) => void faultOf(options)(error));
  const chain = Promise.all([takeVitals(fleet, options), outages]).then(([vitals, now]) =>
    chainOf({ ...fleet, cloud: undefined }, vitals, now),
  );
  const expire = () => setTimeout(() => diagnoses.delete(fleet), DIAGNOSIS_LASTS_MS * (options.timeScale ?? 1)).unref();
  chain.then(expire, expire);
  const diagnosis = { chain, hasQuotedLog: false };
  diagnoses.set(fleet, diagnosis);
  return diagnosis;
}

interface Wait {
  /** As the wait named it. */
  readonly what: string;
  /** The nodes that it depended on. */
  readonly nodes: readonly NodeRef[];
  /** Whether the wait's own hint holds whatever the cause. Default: false. */
  readonly keepHint?: boolean;
}

/** Gives a handler for a wait's failure, which throws again: a timeout with the first broken link, any other as it is. */
export function blameChain(fleet: Fleet, { what, nodes, keepHint }: Wait, options: CallOptions) {
  return async (error: unknown): Promise<never> => {
    if (!(error instanceof TaloskitError) || !hasCode(error, 'timeout')) throw error;
    const diagnosis = sharedDiagnosis(fleet, options);
    const [first] = inChainOrder(nodes.map((await diagnosis.chain).of));
    if (!first) throw error;
    const quotesLog = first.link === 'kubelet' && !diagnosis.hasQuotedLog;
    diagnosis.hasQuotedLog ||= quotesLog;
    const cause = describeFault(quotesLog ? await withLogLine(fleet, first, options) : first, what);
    if (!OVERRULING.includes(first.link)) {
      if (error.message.includes(first.reason)) throw error;
      throw new TaloskitError(`${error.message} (${cause})`, { code: 'timeout', hint: error.hint });
    }
    throw new TaloskitError(`Gave up after ${formatDuration(fleet.nodeTimeoutMs)} waiting for ${what}: ${cause}`, {
      code: 'timeout',
      hint: [hintFor(first), ...(keepHint ? [error.hint] : [])].join(' '),
    });
  };
}
