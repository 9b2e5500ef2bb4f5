// What a run may do: what its options hold back, and what its caller has confirmed.
import { TaloskitError, changesOf, type Change, type Step } from '@taloskit/core';
import type { ClusterPlan } from './plan.js';
import { RECORDED_VERSION_ID } from './record.js';
import type { Survey } from './survey.js';

export interface Consent {
  /** Asked before the first change, and again if a disruptive change comes up that it has not seen. Default: go on. */
  readonly confirm?: (plan: ClusterPlan) => boolean | Promise<boolean>;
  /** If false, whatever restarts or deletes something is left pending. Default: true. */
  readonly disruptive?: boolean;
  /** If false, the run ends where it would only wait for nodes. Default: true. */
  readonly waitForNodes?: boolean;
}

const isDisruptive = ({ action, impact = [], kind }: Change) =>
  impact.length > 0 || (action === 'delete' && !['cordon', 'etcd member', 'Kubernetes Node'].includes(kind));

const isNodeWait = ({ change }: Step) => change.action === 'check' && change.kind === 'node';

/** The steps that pass a test, less those that wait for one that does not. */
function keeping(steps: readonly Step[], isKept: (step: Step) => boolean): Step[] {
  const dropped = new Set(steps.filter((step) => !isKept(step)).map(({ change }) => change.id));
  const left = (all: readonly Step[]) => all.filter(({ change }) => !dropped.has(change.id));
  for (let before = 0; before < dropped.size;) {
    before = dropped.size;
    for (const { change, after = [] } of left(steps)) if (after.some((id) => dropped.has(id))) dropped.add(change.id);
  }
  return left(steps);
}

/** The survey with what the options hold back moved to `pending`. */
export function allowed(found: Survey, { disruptive = true }: Consent): Survey {
  if (disruptive) return found;
  const all = found.phases.flat();
  const holdsAny = changesOf(all).some(isDisruptive);
  const isAllowed = (step: Step) =>
    !changesOf([step]).some(isDisruptive) &&
    !(step.change.id === RECORDED_VERSION_ID && holdsAny) &&
    // A node that is gone may be gone from this very config, and nobody is watching.
    !(step.change.kind === 'config' && found.unknown.length > 0);
  const phases = found.phases.map((phase) => keeping(phase, isAllowed));
  const kept = new Set(phases.flat());
  return { ...found, phases, pending: [...found.pending, ...changesOf(all.filter((step) => !kept.has(step)))] };
}

export function nextSteps(found: Survey, options: Consent): readonly Step[] {
  const phase = allowed(found, options).phases.find((steps) => steps.length > 0) ?? [];
  if (options.waitForNodes !== false) return phase;
  const steps = keeping(phase, (step) => !isNodeWait(step));
  return changesOf(steps).length > 0 ? steps : [];
}

export function approver({ confirm }: Consent): (plan: ClusterPlan) => Promise<void> {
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
