// Makes one server in the middle of a run, and no more of the clouds' plan than that needs.
import { runSteps, type CallOptions, type Step } from '@taloskit/core';
import { assemble, holdBack, keyOf, serverRef, successorRef } from '@taloskit/engine';
import type { Intent, Plan, Proposal, Ref, Server } from '@taloskit/engine';

/** The clouds' proposals as of now, their successors included. */
type Replan = (assumeRetiring: readonly string[] | undefined, options: CallOptions) => Promise<Proposal[]>;

interface Making {
  readonly assumeRetiring?: readonly string[];
  readonly also?: (plan: Plan) => readonly Intent[];
}

export function serverMaker(replan: Replan) {
  // Workers of one batch may need the same thing, such as an image that is yet to be built.
  const started = new Map<string, Promise<unknown>>();
  const shared = (step: Step): Step => ({
    ...step,
    run(options) {
      const running = started.get(step.change.id) ?? step.run(options);
      started.set(step.change.id, running);
      return running;
    },
  });

  /** Makes one thing and what it waits for, and whatever else `also` picks. */
  async function make(ref: Ref, { assumeRetiring, also }: Making, options: CallOptions): Promise<void> {
    const onProgress: CallOptions['onProgress'] = (event) => {
      if (['waiting', 'notice', 'debug'].includes(event.type)) options.onProgress?.(event);
    };
    const own = (plan: Plan) => plan.intents.filter((intent) => keyOf(intent.ref) === keyOf(ref));
    let { plan, bind } = assemble(await replan(assumeRetiring, options));
    const prerequisites = neededFor(plan, own(plan)).filter((intent) => keyOf(intent.ref) !== keyOf(ref));
    await runSteps(bind(prerequisites).map(shared), { ...options, onProgress });
    // Another worker's plan may have made them, and this one would not know their ids.
    if (prerequisites.length > 0) ({ plan, bind } = assemble(await replan(assumeRetiring, options)));
    await runSteps(bind(neededFor(plan, [...own(plan), ...(also?.(plan) ?? [])])), { ...options, onProgress });
  }

  return {
    makeSuccessor: ({ name }: Server, options: CallOptions) =>
      make(successorRef(name), { assumeRetiring: [name] }, options),

    recreate: ({ name, role, zone }: Server, options: CallOptions) => {
      // A router works only with all of its zone's plumbing. Nothing else was approved with it.
      const plumbing = (plan: Plan) => holdBack(plan, { disruptive: false }).intents.filter((it) => it.zone === zone);
      return make(serverRef(name), role === 'router' ? { also: plumbing } : {}, options);
    },
  };
}

/** Those of the intents that provision, and all that they wait for. */
function neededFor({ intents }: Plan, wanted: readonly Intent[]): Intent[] {
  const provisions = ({ phase }: Intent) => phase === 'provision';
  const byKey = new Map(intents.filter(provisions).map((intent) => [keyOf(intent.ref), intent]));
  const needed = new Set(wanted.filter(provisions));
  for (const { after = [] } of needed) {
    for (const dependency of after.flatMap((ref) => byKey.get(keyOf(ref)) ?? [])) needed.add(dependency);
  }
  return [...needed];
}
