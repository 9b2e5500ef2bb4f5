import { TaloskitError, changesOf, lockStoresOf, runRounds, runSteps, withLock } from '@taloskit/core';
import type { CallOptions, Change, Step } from '@taloskit/core';
import { generateSecrets, type SecretsBundle } from '@taloskit/talos-config';
import { cachedRenderer } from './configs.js';
import { checkSecrets, observe, open, type Context } from './context.js';
import { costOf, describePlan, look, type ClusterPlan, type PlanOptions } from './plan.js';
import { RECORDED_VERSION_ID } from './record.js';
import type { ClusterSource } from './spec/source.js';
import { survey, type Survey, type SurveyInput } from './survey.js';

export interface ApplyOptions extends PlanOptions {
  /** Asked before the first change, and again if a disruptive change comes up that it has not seen. Default: go on. */
  readonly confirm?: (plan: ClusterPlan) => boolean | Promise<boolean>;
  /** If false, whatever restarts or deletes something is left pending. Default: true. */
  readonly disruptive?: boolean;
  /** If false, the run ends where it would only wait for nodes. Default: true. */
  readonly waitForNodes?: boolean;
}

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
  const { definition, local, call } = context;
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
  const describe = (found: Survey) =>
    describePlan(context, { observation, stored, found: allowed(found, options), cost });
  if (nextSteps(first, options).length === 0) {
    await dropFinishedRestore(first);
    return { cluster, changes: [], pending: leftOver(first) };
  }

  const approve = approver(options);
  await approve(describe(first));
  return withLock(lockStoresOf(observation), call, async (locked) => {
    secrets = await keepSecrets(context, secrets, stored, locked);
    for (const server of observation.inventory.servers.filter(({ name }) => repair.marks?.includes(name))) {
      await definition.drivers.find(({ provider }) => provider === server.provider)?.retireServer(server, locked);
    }
    if (repair.restore) await first.fleet?.snapshots?.setAwaitingRestore(repair.restore);

    let latest = first;
    const told = new Set(first.dnsNotices.filter(() => options.confirm));
    const nextRound = async () => {
      latest.fleet?.close();
      const current = await observe(context, locked);
      latest = await survey(context, { ...options, observation: current, secrets, render }, locked);
      for (const message of latest.dnsNotices.filter((notice) => !told.has(notice))) {
        told.add(message);
        locked.onProgress?.({ type: 'notice', message });
      }
      await approve(describe(latest));
      return nextSteps(latest, options);
    };
    try {
      const changes = await runRounds(nextRound, locked);
      await dropFinishedRestore(latest);
      if (latest.fleet && options.waitForNodes !== false) {
        const { talos } = await import('./machines.js');
        await runSteps([talos.healthStep(latest.fleet)], locked);
      }
      return { cluster, changes, pending: leftOver(latest) };
    } finally {
      latest.fleet?.close();
    }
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

const isDisruptive = ({ action, impact = [], kind }: Change) =>
  impact.length > 0 || (action === 'delete' && !['cordon', 'etcd member', 'Kubernetes Node'].includes(kind));

const isNodeWait = ({ change }: Step) => change.action === 'check' && change.kind === 'node';

/** The survey without what the options hold back. A held step holds back the phases after it too. */
function allowed(found: Survey, { disruptive = true }: ApplyOptions): Survey {
  if (disruptive) return found;
  const held = new Set<string>();
  const phases = found.phases.map((phase) =>
    phase.filter((step) => {
      const isHeld =
        changesOf([step]).some(isDisruptive) || (step.after ?? []).some((id) => held.has(id) && id !== 'manifests');
      if (isHeld || (step.change.id === RECORDED_VERSION_ID && held.size > 0)) held.add(step.change.id);
      return !held.has(step.change.id);
    }),
  );
  return {
    ...found,
    phases,
    pending: [...found.pending, ...changesOf(found.phases.flat().filter(({ change }) => held.has(change.id)))],
  };
}

function nextSteps(found: Survey, options: ApplyOptions): readonly Step[] {
  const steps = allowed(found, options).phases.find((phase) => phase.length > 0) ?? [];
  if (options.waitForNodes !== false) return steps;
  return changesOf(steps).length > 0 ? steps.filter((step) => !isNodeWait(step)) : [];
}

function leftOver({ pending, phases }: Survey): Change[] {
  return [...pending, ...changesOf(phases.flat())];
}

/** A mark that outlived its restore could wipe etcd at the next outage. */
async function dropFinishedRestore({ fleet, state, phases }: Survey): Promise<void> {
  if (state?.members && phases.flat().length === 0) await fleet?.snapshots?.setAwaitingRestore(undefined);
}

function approver({ confirm }: ApplyOptions): (plan: ClusterPlan) => Promise<void> {
  let seen: Set<string> | undefined;
  return async (plan) => {
    // A server made in this run holds nothing yet, so it may be restarted unasked.
    const isNew = (change: Change) =>
      isDisruptive(change) && !seen?.has(change.id) && !seen?.has(`server/${change.name}`);
    if (!confirm || plan.changes.length === 0 || (seen && !plan.changes.some(isNew))) return;
    if (!(await confirm(plan))) throw declined();
    const ids = plan.changes.flatMap(({ id, action }) => (id.startsWith('server/') && action !== 'create' ? [] : id));
    seen = new Set([...(seen ?? []), ...ids]);
  };
}

export function declined(): TaloskitError {
  return new TaloskitError('Stopped, as the plan was not confirmed.', { code: 'aborted' });
}
