// Clusters from before etcd listened on KubeSpan addresses. Only new members gain from it, so it must hinder nothing.
import type { CallOptions } from '@taloskit/core';
import { inStages, type Intent, type Proposal } from '@taloskit/engine';
import type { PlanContext } from './context.js';
import { onNode } from './rollout.js';
import type { Work } from './work.js';
import { withWorkloadCosts } from './workloads.js';

const SUMMARY = 'etcd listens on KubeSpan too, so that new control planes join sooner';
/** With one, a reboot is an outage. With two, it costs etcd its quorum. */
const FEWEST_CONTROL_PLANES = 3;

/** The reboots go last, once every other edit and repair is done, and refuse no plan. */
export async function listeningPlan(
  context: PlanContext,
  options: CallOptions,
): Promise<Required<Pick<Proposal<Work>, 'intents' | 'pending' | 'notices'>>> {
  const due = context.drifts.flatMap(({ node, listening }): Intent<Work>[] => {
    if (!listening) return [];
    const details = { action: 'update', summary: SUMMARY, fields: listening.fields, impact: ['reboot'] } as const;
    return [{ ...onNode(node, 'etcd settings', { ...details, work: { do: 'apply-listening' } }), phase: 'finish' }];
  });
  if (due.length === 0) return { intents: [], pending: [], notices: [] };
  if (context.targets.filter(({ role }) => role === 'control-plane').length < FEWEST_CONTROL_PLANES) {
    const notice =
      'etcd does not listen on KubeSpan addresses yet, which only slows down new control planes. That takes a reboot, so it waits for a config change that reboots anyway, or for a third control plane.';
    return { intents: [], pending: [], notices: [notice] };
  }
  const costed = await withWorkloadCosts(context, due, options);
  const objections = costed.flatMap(({ objections = [] }) => objections);
  if (objections.length === 0) return { intents: inStages(costed.map((it) => [it])), pending: [], notices: [] };
  return { intents: [], pending: costed, notices: objections.map(({ reason, hint }) => `${reason} ${hint}`) };
}
