import { TaloskitError, hasCode, messageOf, runSteps, type CallOptions, type Step } from '@taloskit/core';
import { assemble, driverOf, holdBack, keyOf, planClouds, serverRef, successorRef } from '@taloskit/engine';
import type { CloudGoal, Intent, Permissions, Plan, Ref, Server, ServerControl } from '@taloskit/engine';
import { observeInfrastructure, type Context } from './context.js';

export function serverControl(
  context: Context,
  goal: CloudGoal,
  { allowDeleteFirst }: Permissions,
): Required<ServerControl> {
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

  /** The clouds' plan as of now, with the successors in it. */
  async function replan(assumeRetiring: readonly string[] | undefined, options: CallOptions) {
    const clouds = await observeInfrastructure(context, { ...options, assumeRetiring });
    const proposals = await planClouds({ ...goal, ...clouds }, options);
    return assemble([...proposals, ...proposals.flatMap(({ successors }) => successors ?? [])]);
  }

  /** Makes one thing and what it waits for, and whatever else `also` picks. */
  async function make(ref: Ref, { assumeRetiring, also }: Making, options: CallOptions): Promise<void> {
    const onProgress: CallOptions['onProgress'] = (event) => {
      if (['waiting', 'notice', 'debug'].includes(event.type)) options.onProgress?.(event);
    };
    const own = (plan: Plan) => plan.intents.filter((intent) => keyOf(intent.ref) === keyOf(ref));
    let { plan, bind } = await replan(assumeRetiring, options);
    const prerequisites = neededFor(plan, own(plan)).filter((intent) => keyOf(intent.ref) !== keyOf(ref));
    await runSteps(bind(prerequisites).map(shared), { ...options, onProgress });
    // Another worker's plan may have made them, and this one would not know their ids.
    if (prerequisites.length > 0) ({ plan, bind } = await replan(assumeRetiring, options));
    await runSteps(bind(neededFor(plan, [...own(plan), ...(also?.(plan) ?? [])])), { ...options, onProgress });
  }

  return {
    protectionOf: async (server, options) => driverOf(goal, server).protectionOf?.(server, options),
    retire: (server, options) => driverOf(goal, server).retireServer(server, options),
    delete: (server, options) => driverOf(goal, server).deleteServer(server, options),
    resize: (server, type, options) => driverOf(goal, server).resizeServer(server, type, options),

    async prepare(server, options) {
      if (!driverOf(goal, server).makesSuccessors) return;
      try {
        await make(successorRef(server.name), { assumeRetiring: [server.name] }, options);
      } catch (error) {
        if (!hasCode(error, 'quota') || !allowDeleteFirst) throw explainNoSuccessor(server, error);
        options.onProgress?.({ type: 'notice', message: `The quota is reached, so ${server.name} is deleted first.` });
      }
    },

    recreate({ name, role, zone }, options) {
      // A router works only with all of its zone's plumbing. Nothing else was approved with it.
      const plumbing = (plan: Plan) => holdBack(plan, { disruptive: false }).intents.filter((it) => it.zone === zone);
      return make(serverRef(name), role === 'router' ? { also: plumbing } : {}, options);
    },
  };
}

interface Making {
  readonly assumeRetiring?: readonly string[];
  readonly also?: (plan: Plan) => readonly Intent[];
}

function explainNoSuccessor({ name }: Server, error: unknown): unknown {
  if (!(error instanceof TaloskitError) || !hasCode(error, 'quota', 'unavailable')) return error;
  const { code, serviceCode, hint = '' } = error;
  const choice =
    code === 'quota'
      ? `Or pass --allow-delete-first, and risk that ${name} goes and none comes.`
      : '--allow-delete-first helps only at a quota.';
  const message = `${name} is left as it is, since its successor cannot be made: ${messageOf(error.cause ?? error)}`;
  return new TaloskitError(message, { code, serviceCode, hint: `${hint} ${choice}`, cause: error });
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
