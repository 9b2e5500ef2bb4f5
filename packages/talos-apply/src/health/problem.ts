import { abridge, type CallOptions } from '@taloskit/core';
import type { Chain } from '../chain.js';
import { withLogLine } from '../diagnosis.js';
import type { Fleet } from '../fleet.js';
import { describeFault, hintFor, precedes, type Link } from '../links.js';
import { ALARM_HINT, alarmFaults } from './machine-checks.js';

export interface ClusterProblem {
  readonly link: Link;
  readonly message: string;
  readonly hint: string;
}

/** The first broken link, short of the add-ons. */
export async function firstProblem(
  fleet: Fleet,
  chain: Chain,
  options: CallOptions,
): Promise<ClusterProblem | undefined> {
  const [first] = chain.faults();
  // Under an alarm every member answers, and the cluster takes no writes.
  const alarms = !first || precedes('etcd', first.link) ? await alarmFaults(fleet, options) : [];
  const raised = alarms.filter((alarm) => typeof alarm === 'string');
  if (raised.length > 0) return { link: 'etcd', message: abridge(raised).join('; '), hint: ALARM_HINT };
  if (!first) return undefined;
  return { link: first.link, message: describeFault(await withLogLine(fleet, first, options)), hint: hintFor(first) };
}
