import {
  UnfinishedError,
  abortedError,
  changesOf,
  hasCode,
  lockStoresOf,
  runRounds,
  runSteps,
  withLock,
} from '@taloskit/core';
import type { CallOptions, Change, Observation, ProgressEvent } from '@taloskit/core';
import { generateSecrets, type SecretsBundle } from '@taloskit/talos-config';
import { cachedRenderer } from './configs.js';
import { allowed, approver, nextSteps, type Consent } from './consent.js';
import { checkSecrets, observe, open, type Context } from './context.js';
import { costOf, describePlan, look, type PlanOptions } from './plan.js';
import { driverOf } from './server-control.js';
import type { ClusterSource } from './spec/source.js';
import { survey, type Survey, type SurveyInput } from './survey.js';

export interface ApplyOptions extends PlanOptions, Consent {}

export interface ApplyResult {
  readonly cluster: string;
  /** What was done. */
  readonly changes: readonly Change[];
  readonly pending: readonly Change[];
}

/** What `replace` and `etcd restore` add to an apply. */
export interface Repair extends Pick<SurveyInput, 'restore'> {
  /** Servers to mark for replacement. */
  readonly marks?: readonly string[];
  /** Throws if the repair must not start. */
  readonly check?: (found: Survey) => void;
}

/** Makes the clouds and the nodes match the spec. If it is interrupted, run it again. */
export async function apply(source: ClusterSource, options: ApplyOptions = {}): Promise<ApplyResult> {
  return converge(await open(source, options), options);
}

export async function converge(context: Context, options: ApplyOptions, repair: Repair = {}): Promise<ApplyResult> {
  const { definition, call } = context;
  const cluster = definition.spec.name;
  const render = cachedRenderer(definition);
  const { observation, stored } = await look(context, { ...call, assumeRetiring: repair.marks });
  let secrets = stored ?? (await generateSecrets());
  const [first, cost] = await Promise.all([
    survey(context, { ...options, ...repair, observation, secrets, render }, call),
    costOf(observation, call),
  ]);
  first.fleet?.close();
  repair.check?.(first);
  await dropFinishedRestore(first, observation);
  const describe = (found: Survey) =>
    describePlan(context, { observation, stored, found: allowed(found, options), cost });
  if (nextSteps(first, options).length === 0) {
    return { cluster, changes: [], pending: leftOver(first) };
  }

  const approve = approver(options);
  await approve(describe(first));
  let latest = first;
  const finished = new Set<string>();
  const onProgress = (event: ProgressEvent) => {
    if (event.type === 'finished') finished.add(event.change.id);
    call.onProgress?.(event);
  };
  const work = async (locked: CallOptions) => {
    secrets = await keepSecrets(context, secrets, stored, locked);
    if (repair.check) await begin(context, { ...options, ...repair, secrets, render }, locked);

    const told = new Set(first.dnsNotices.filter(() => options.confirm));
    const nextRound = async () => {
      latest.fleet?.close();
      const current = await observe(context, locked);
      latest = await survey(context, { ...options, observation: current, secrets, render }, locked);
      finished.clear();
      await dropFinishedRestore(latest, current);
      for (const message of latest.dnsNotices.filter((notice) => !told.has(notice))) {
        told.add(message);
        locked.onProgress?.({ type: 'notice', message });
      }
      await approve(describe(latest));
      return nextSteps(latest, options);
    };
    try {
      const changes = await runRounds(nextRound, locked);
      if (latest.fleet && options.waitForNodes !== false) {
        const { talos } = await import('./machines.js');
        await runSteps([talos.healthStep(latest.fleet)], locked);
      }
      return { cluster, changes, pending: leftOver(latest) };
    } finally {
      latest.fleet?.close();
    }
  };
  return withLock(lockStoresOf(observation), { ...call, onProgress }, work).catch((error: unknown) => {
    // A round knows only its own steps, and between rounds none is running.
    const left = latest.phases.flat().flatMap(({ change }) => (finished.has(change.id) ? [] : change));
    if (!call.signal?.aborted || !hasCode(error, 'aborted') || left.length === 0) throw error;
    throw new UnfinishedError(
      [],
      [...new Map(left.map((change) => [change.id, change])).values()],
      abortedError(call.signal),
    );
  });
}

/** New secrets are stored under the lock, so that a run which lost the race leaves no wrong bundle behind. */
async function keepSecrets(
  context: Context,
  fresh: SecretsBundle,
  stored: SecretsBundle | undefined,
  options: CallOptions,
) {
  await context.local.remember();
  if (stored) return stored;
  const [observation, winner] = await Promise.all([observe(context, options), context.local.store.read(options)]);
  checkSecrets(context, observation, winner);
  return winner ?? context.local.store.create(fresh, options);
}

function leftOver({ pending, phases }: Survey): Change[] {
  return [...pending, ...changesOf(phases.flat())];
}

/** Sets the marks that commit later runs to a repair. The question may have stood a long time, so it is checked again. */
async function begin(
  context: Context,
  input: Repair & Omit<SurveyInput, 'observation'>,
  options: CallOptions,
): Promise<void> {
  const { marks = [], restore, check } = input;
  const observation = await observe(context, { ...options, assumeRetiring: marks });
  const found = await survey(context, { ...input, observation }, options);
  found.fleet?.close();
  check?.(found);
  if (restore) await found.fleet?.snapshots?.setAwaitingRestore(restore);
  for (const server of observation.inventory.servers.filter(({ name }) => marks.includes(name))) {
    await driverOf(context.definition.drivers, server).retireServer(server, options);
  }
}

/** A mark that outlived its restore could bring an old snapshot back at the next outage. */
async function dropFinishedRestore({ fleet, state }: Survey, { inventory }: Observation): Promise<void> {
  const isReplacing = inventory.servers.some(({ role, retiring }) => role === 'control-plane' && retiring);
  if (state?.members && !isReplacing) await fleet?.snapshots?.setAwaitingRestore(undefined);
}
