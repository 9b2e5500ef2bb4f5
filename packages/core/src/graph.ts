import { setMaxListeners } from 'node:events';
import { describeChange, type Change } from './changes.js';
import { TaloskitError, messageOf } from './errors.js';
import type { CallOptions, ProgressEvent } from './progress.js';
import { abortedError, anySignal } from './waiting.js';

export interface Step {
  readonly change: Change;
  /** Ids of the changes that must succeed first. An id that is not in the run counts as done. */
  readonly after?: readonly string[];
  /** Listed in a plan in place of `change`, where one step makes several changes. */
  readonly parts?: readonly Change[];
  run(options: CallOptions): Promise<unknown>;
}

/** What a plan shows of its steps: each change once, and no mere waits. */
export function changesOf(steps: readonly Step[]): Change[] {
  const changes = steps.flatMap(({ change, parts }) => parts ?? change).filter(({ action }) => action !== 'check');
  return [...new Map(changes.map((change) => [change.id, change])).values()];
}

interface Failure {
  readonly change: Change;
  readonly error: unknown;
}

/** A run that stopped short. Everything that did not depend on a failure was still carried out. */
export class UnfinishedError extends TaloskitError {
  readonly unfinished: readonly Change[];

  constructor(failures: readonly Failure[], unfinished: readonly Change[], interruption?: TaloskitError) {
    const cause = interruption ?? failures[0]?.error;
    const known = cause instanceof TaloskitError ? cause : undefined;
    const lines = [
      ...(interruption ? [interruption.message] : []),
      ...abridge(failures.map(({ change, error }) => `Could not ${describeChange(change)}: ${messageOf(error)}`)),
      `Unfinished: ${abridge(unfinished.map(describeChange)).join(', ')}.`,
    ];
    super(lines.join('\n'), {
      code: known?.code ?? 'failed',
      serviceCode: known?.serviceCode,
      hint: known?.hint ?? 'Run the same command again: it continues from here.',
      cause,
    });
    this.unfinished = unfinished;
  }
}

export function abridge(items: readonly string[], most = 8): string[] {
  return items.length <= most ? [...items] : [...items.slice(0, most), `and ${items.length - most} more`];
}

/** Runs each step as soon as its dependencies end. Clients limit their own requests, so steps are not throttled. */
export async function runSteps(steps: readonly Step[], options: CallOptions = {}): Promise<void> {
  if (steps.length === 0) return;
  const { onProgress } = options;
  const signal = anySignal(options.signal);
  setMaxListeners(0, signal);
  const failures: Failure[] = [];
  const outcomes = new Map<string, Promise<boolean>>();

  async function attempt(step: Step, dependencies: Promise<boolean>[]): Promise<boolean> {
    const { change } = step;
    if (!(await Promise.all(dependencies)).every(Boolean) || signal.aborted) return false;
    onProgress?.({ type: 'started', change });
    const report = (event: ProgressEvent) => onProgress?.(event.type === 'waiting' ? { change, ...event } : event);
    try {
      await step.run({ signal, timeScale: options.timeScale, onProgress: report });
    } catch (error) {
      if (!options.signal?.aborted) failures.push({ change, error });
      onProgress?.({ type: 'failed', change, message: messageOf(error) });
      return false;
    }
    onProgress?.({ type: 'finished', change });
    return true;
  }

  const ordered = inDependencyOrder(steps);
  onProgress?.({ type: 'scheduled', changes: steps.map(({ change }) => change) });
  for (const step of ordered) {
    const dependencies = (step.after ?? []).flatMap((id) => outcomes.get(id) ?? []);
    outcomes.set(step.change.id, attempt(step, dependencies));
  }
  const succeeded = await Promise.all(outcomes.values());
  const unfinished = ordered.filter((_, index) => !succeeded[index]).map(({ change }) => change);
  if (unfinished.length > 0) {
    throw new UnfinishedError(failures, unfinished, signal.aborted ? abortedError(signal) : undefined);
  }
}

function inDependencyOrder(steps: readonly Step[]): Step[] {
  const byId = new Map(steps.map((step) => [step.change.id, step]));
  if (byId.size < steps.length) throw new Error('Two steps share an id.');
  const entered = new Set<Step>();
  const ordered = new Set<Step>();
  const visit = (step: Step | undefined): void => {
    if (!step || ordered.has(step)) return;
    if (entered.has(step)) throw new Error(`Step ${step.change.id} depends on itself.`);
    entered.add(step);
    for (const id of step.after ?? []) visit(byId.get(id));
    ordered.add(step);
  };
  steps.forEach(visit);
  return [...ordered];
}
