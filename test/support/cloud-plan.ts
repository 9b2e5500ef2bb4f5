import { assemble } from '@taloskit/engine';

/** Proposals as steps for `runSteps`, by phase. */
export function stepsOf(...proposals) {
  const { plan, bind } = assemble(proposals);
  const of = (phase) => bind(plan.intents.filter((intent) => intent.phase === phase));
  return { reserveSteps: of('reserve'), steps: of('provision'), cleanup: of('cleanup'), notices: plan.notices };
}

export const reserveStepsOf = async (view, call) => stepsOf(await view.planAddresses(call)).reserveSteps;

/** All that one observation of a cloud calls for. */
export async function planOf(view, input, call) {
  const proposal = await view.plan(input, call);
  const steps = stepsOf(await view.planAddresses(call), proposal);
  return { ...steps, operations: await view.operations(call), managesDns: proposal.managesDns };
}
