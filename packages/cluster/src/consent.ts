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

/** The survey without what the options hold back. A held step holds back the phases after it too. */
export function allowed(found: Survey, { disruptive = true }: Consent): Survey {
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

export function nextSteps(found: Survey, options: Consent): readonly Step[] {
  const steps = allowed(found, options).phases.find((phase) => phase.length > 0) ?? [];
  if (options.waitForNodes !== false) return steps;
  return changesOf(steps).length > 0 ? steps.filter((step) => !isNodeWait(step)) : [];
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
