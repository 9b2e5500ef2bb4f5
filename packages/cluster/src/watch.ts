import { TaloskitError, abridge, describeChange, messageOf, pause } from '@taloskit/core';
import { environmentOf, isBeingLoaded } from '@taloskit/engine';
import { reconcileCluster, type ApplyOptions } from './apply.js';
import { open, type ClusterSource, type Context } from './context.js';
import { withFleet } from './inspect.js';

export interface Condition {
  /** `Synced`: nothing differs from the spec. `Ready`: the cluster is healthy. */
  readonly type: 'Synced' | 'Ready';
  readonly status: 'True' | 'False' | 'Unknown';
  readonly reason: string;
  readonly message: string;
  readonly time: string;
}

export interface WatchOptions extends Omit<
  ApplyOptions,
  'confirm' | 'confirmOnce' | 'waitForNodes' | 'disruptive' | 'unattended'
> {
  /** Called whenever a condition changes, and for each round that changed something. */
  readonly onCondition: (condition: Condition) => void;
  /** Between rounds. Default: a minute. */
  readonly intervalMs?: number;
  /** Let it restart and delete things. Default: false. */
  readonly disruptive?: boolean;
}

type Finding = Omit<Condition, 'time'>;

const FIRST_BACKOFF_MS = 5000;
const LONGEST_BACKOFF_MS = 10 * 60_000;

/** Keeps the cluster converged until the signal aborts. The spec is read anew each round. */
export async function watch(source: ClusterSource, options: WatchOptions): Promise<void> {
  const { signal, intervalMs = 60_000, disruptive = false, onCondition } = options;
  const timeScale = options.timeScale ?? environmentOf(options).timeScale;
  const last = new Map<string, string>();
  const report = (finding: Finding) => {
    if (signal?.aborted || last.get(finding.type) === JSON.stringify(finding)) return;
    last.set(finding.type, JSON.stringify(finding));
    onCondition({ ...finding, time: new Date().toISOString() });
  };

  for (let failures = 0; !signal?.aborted && !isBeingLoaded();) {
    let context: Context | undefined;
    try {
      context = await open(source, options);
      // It never waits for a node, which would hold the lock against whoever comes to mend that node.
      const { changes, pending } = await reconcileCluster(context, {
        ...options,
        disruptive,
        waitForNodes: false,
        unattended: true,
      });
      const list = (all: typeof changes) => abridge(all.map(describeChange)).join(', ');
      if (changes.length > 0) report({ type: 'Synced', status: 'False', reason: 'Changed', message: list(changes) });
      if (pending.length > 0)
        report({ type: 'Synced', status: 'False', reason: 'ChangesHeld', message: list(pending) });
      else report({ type: 'Synced', status: 'True', reason: 'UpToDate', message: '' });
      failures = 0;
    } catch (error) {
      const hint = error instanceof TaloskitError ? error.hint : undefined;
      report({ type: 'Synced', status: 'False', reason: 'Failed', message: [messageOf(error), hint].join(' ').trim() });
      failures++;
    }
    if (context && !options.infraOnly) report(await readiness(context));
    const wait = failures === 0 ? intervalMs : Math.min(FIRST_BACKOFF_MS * 2 ** (failures - 1), LONGEST_BACKOFF_MS);
    await pause(wait, { signal, timeScale }).catch(() => undefined);
  }
}

async function readiness(context: Context): Promise<Finding> {
  try {
    const { talos } = await import('./machines.js');
    const checks = await withFleet(context, ({ fleet }) =>
      talos.checkHealth(fleet, { ...context.call, essentialsOnly: true }),
    );
    const message = abridge(checks.flatMap(({ faults }) => faults)).join('; ');
    return message
      ? { type: 'Ready', status: 'False', reason: 'Unhealthy', message }
      : { type: 'Ready', status: 'True', reason: 'Healthy', message };
  } catch (error) {
    return { type: 'Ready', status: 'Unknown', reason: 'NotObserved', message: messageOf(error) };
  }
}
