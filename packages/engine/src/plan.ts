import { groupBy, type CallOptions, type Step } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import {
  PHASES,
  changeOf,
  inStages,
  keyOf,
  type Effect,
  type Hindrance,
  type Intent,
  type Phase,
  type Ref,
} from './intent.js';

export interface UnknownNode {
  readonly name: string;
  readonly zone?: string;
  readonly reason: string;
}

export interface Plan<Work = unknown> {
  readonly intents: readonly Intent<Work>[];
  /** Needed too, but not this run's to do. */
  readonly pending: readonly Effect[];
  /** What could not be seen, and so may be anything. */
  readonly unknown: readonly UnknownNode[];
  /** Those of its intents, held or not. */
  readonly obstacles: readonly Hindrance[];
  readonly notices: readonly string[];
  /** Notices that the user must act on while the run goes on. Each is also reported as progress, once. */
  readonly alerts: readonly string[];
}

/** One planner's share of a plan. */
export interface Proposal<Work = unknown> extends Partial<Omit<Plan<Work>, 'obstacles'>> {
  /** What exists, for any intent to depend on. */
  readonly observed?: readonly Ref[];
  /** Carries out one of its own intents. Nothing else of a planner's may write. */
  run?(intent: Intent<Work>, options: CallOptions): Promise<unknown>;
}

/** Throws for what no order of intents could do safely. */
export type Planner<Observed> = (
  observed: Observed,
  options: CallOptions,
) => Proposal | Proposal[] | Promise<Proposal | Proposal[]>;

/** Attaches to intents the means to run them. Dependencies on anything else count as met. */
export type Binder = (intents: readonly Intent[]) => Step[];

const slotOf = ({ phase, ref }: Intent) => `${phase} ${keyOf(ref)}`;

/** Joins proposals into one plan. Throws if they do not fit together, which is a fault of a planner. */
export function assemble(proposals: readonly Proposal[]): { plan: Plan; bind: Binder } {
  const intents = proposals
    .flatMap((proposal) => proposal.intents ?? [])
    .sort((a, b) => PHASES.indexOf(a.phase) - PHASES.indexOf(b.phase));
  const owners = new Map<string, Proposal>();
  for (const proposal of proposals) {
    for (const slot of (proposal.intents ?? []).map(slotOf)) {
      if (owners.has(slot) || !proposal.run) throw new Error(`${slot} is planned twice, or cannot be run.`);
      owners.set(slot, proposal);
    }
  }
  checkDependencies(intents, new Set(proposals.flatMap(({ observed = [] }) => observed.map(keyOf))));

  const bind: Binder = (chosen) => {
    const ids = new Map(chosen.map((intent) => [keyOf(intent.ref), changeOf(intent).id]));
    return chosen.map((intent) => ({
      change: changeOf(intent),
      parts: intent.parts?.map(changeOf),
      after: intent.after?.flatMap((ref) => ids.get(keyOf(ref)) ?? []),
      run: async (options) => owners.get(slotOf(intent))?.run?.(intent, options),
    }));
  };
  const plan = {
    intents,
    pending: proposals.flatMap(({ pending = [] }) => pending),
    unknown: proposals.flatMap(({ unknown = [] }) => unknown),
    obstacles: intents.flatMap(({ obstacle }) => obstacle ?? []),
    notices: uniq(proposals.flatMap(({ notices = [] }) => notices)),
    alerts: proposals.flatMap(({ alerts = [] }) => alerts),
  };
  return { plan, bind };
}

function checkDependencies(intents: readonly Intent[], known: Set<string>): void {
  for (const phase of groupBy(intents, (intent) => intent.phase).values()) {
    for (const { ref } of phase) known.add(keyOf(ref));
    for (const { ref, after = [] } of phase) {
      const missing = after.map(keyOf).find((key) => !known.has(key));
      if (missing) throw new Error(`${keyOf(ref)} depends on ${missing}, which is neither planned nor observed.`);
    }
  }
}

/** What runs before the next observation: one phase, since each changes what the next must do, and what it needs. */
export function nextRound({ intents }: Plan): Intent[] {
  const of = (phase?: Phase) => intents.filter((intent) => intent.phase === phase);
  const first = (...phases: Phase[]) => of(phases.find((phase) => intents.some((intent) => intent.phase === phase)));
  // Nodes are waited for while their servers are still being made.
  const work = of('reserve').length > 0 ? of('reserve') : [...of('provision'), ...first('repair', 'settle')];
  const round = inStages([of('record'), work]);
  return round.length > 0 ? round : first(...PHASES);
}
