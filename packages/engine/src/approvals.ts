import { TaloskitError, abridge, describeChange } from '@taloskit/core';
import { distinctChanges, effectsOf, isDisruptive, keyOf, serverRef, type Effect, type Intent } from './intent.js';
import type { Plan } from './plan.js';

export type Confirm = () => boolean | Promise<boolean>;

/** One for each of its impacts, so that a milder form of an approved change is approved too. */
function approvalsOf({ action, ref, impact }: Effect): string[] {
  const impacts = impact === 'none' ? [] : impact?.length ? impact : ['unknown'];
  return impacts.map((each) => `${action} ${keyOf(ref)} ${each}`);
}

function canBeUndone({ action, impact }: Effect): boolean {
  const isFinal = impact !== 'none' && impact?.some((each) => each === 'data-loss' || each === 'downgrade');
  return (action === 'create' || action === 'update') && !isFinal;
}

/** Approving a whole covers the parts that show later, but only if the whole was shown as disruptive. */
function withCauses(intent: Intent): Effect[] {
  const follows = [...(isDisruptive(intent) ? [intent.ref] : []), ...(intent.follows ?? [])];
  return intent.parts?.map((part) => ({ ...part, follows })) ?? effectsOf([intent]);
}

/** Remembers what was approved, so that a run makes no disruptive change that its plan lacked. */
export class Approvals {
  #hasApproved = false;
  readonly #approved = new Set<string>();
  /** Servers made in this run hold nothing yet, so anything may be done to them. */
  readonly #made = new Set<string>();
  /** Approved with consequences that could not be listed: unknown nodes, and what other changes follow from. */
  readonly #causes = new Set<string>();

  get hasApproved(): boolean {
    return this.#hasApproved;
  }

  /** Without `confirm` the first plan is approved, and no other. */
  async require({ intents, unknown }: Plan, confirm?: Confirm): Promise<void> {
    const planned = intents.flatMap(withCauses);
    const unseen = planned.filter((effect) => !this.#covers(effect));
    if (unseen.length === 0) return;
    if (this.#hasApproved && !confirm) throw unapprovedError(unseen);
    if (confirm && !(await confirm())) {
      throw new TaloskitError('Stopped, as the plan was not confirmed.', { code: 'aborted' });
    }
    this.#hasApproved = true;
    for (const { name } of unknown) this.#causes.add(keyOf(serverRef(name)));
    for (const effect of planned) {
      for (const approval of approvalsOf(effect)) this.#approved.add(approval);
      if (effect.action === 'create') this.#made.add(keyOf(effect.ref));
      if (effect.ref.kind !== 'server') this.#causes.add(keyOf(effect.ref));
    }
  }

  #covers(effect: Effect): boolean {
    if (!this.#hasApproved) return false;
    if (!isDisruptive(effect) || approvalsOf(effect).every((approval) => this.#approved.has(approval))) return true;
    const server = effect.server === undefined ? [] : [serverRef(effect.server)];
    if (server.some((ref) => this.#made.has(keyOf(ref)))) return true;
    return canBeUndone(effect) && [...server, ...(effect.follows ?? [])].some((ref) => this.#causes.has(keyOf(ref)));
  }
}

function unapprovedError(effects: readonly Effect[]): TaloskitError {
  const names = abridge(distinctChanges(effects).map(describeChange)).join(', ');
  return new TaloskitError(`Stopped before changes that the approved plan lacked: ${names}.`, {
    code: 'refused',
    hint: 'Review them with `taloskit plan`, then run `taloskit apply`.',
  });
}
