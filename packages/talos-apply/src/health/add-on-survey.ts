import { valueAt, type CallOptions } from '@taloskit/core';
import type { KubeNode } from '@taloskit/kube-client';
import { isCni, mayBringCni, nameOf, rolloutOf } from '../add-ons.js';
import { firstAnswer, type Fleet } from '../fleet.js';
import type { Outcome } from './check.js';

export interface AddOnSurvey {
  readonly cni: Outcome;
  /** Whether none runs, and none is on its way. */
  readonly lacksCni: boolean;
  /** Each is absent if it is turned off. */
  readonly proxy?: Outcome;
  readonly dns?: Outcome;
  /** The pods of all of them that are of the current template. It rises while a rollout goes on. */
  readonly updated: number;
  /** What is still to roll out, or else empty. */
  readonly unfinished: string;
}

const inSystem = (kind: string, name: string) => (object: unknown) =>
  valueAt(object, 'kind') === kind &&
  nameOf(object) === name &&
  valueAt(object, 'metadata', 'namespace') === 'kube-system';

/** Judges the add-ons that run, and those that Talos means to run. */
export async function surveyAddOns(
  fleet: Fleet,
  nodes: readonly KubeNode[],
  options: CallOptions,
): Promise<AddOnSurvey> {
  const kube = await fleet.kube(options);
  // The items of a list come without their kind.
  const list = (kind: string, namespace?: string) =>
    kube.list({ apiVersion: 'apps/v1', kind, namespace }, options, (object) => ({ ...object, kind }));
  const [daemonSets, deployments, manifests] = await Promise.all([
    list('DaemonSet'),
    list('Deployment', 'kube-system'),
    firstAnswer(fleet, fleet.controlPlanes, (api) => api.bootstrapManifests(options)),
  ]);
  const [live, wanted] = [[...daemonSets, ...deployments], manifests.reveal()];
  const [isProxy, isDns] = [inSystem('DaemonSet', 'kube-proxy'), inSystem('Deployment', 'coredns')];
  const judge = (matches: (object: unknown) => boolean) => {
    const running = live.filter(matches).map((it) => rolloutOf(it).fault);
    const findings = running.length > 0 ? running : wanted.filter(matches).map((it) => `${nameOf(it)} does not exist`);
    return findings.length > 0 ? findings : undefined;
  };
  const [cni, proxy, dns] = [judge(isCni), judge(isProxy), judge(isDns)];

  const withoutDaemonSet = async (): Promise<Outcome> => {
    if (nodes.some(({ ready }) => ready)) return { skipped: 'Nodes are Ready, but no DaemonSet looks like a CNI' };
    const isComing =
      fleet.expectReady === true || wanted.some(mayBringCni) || (await list('Deployment')).some(mayBringCni);
    return isComing ? ['no CNI runs yet'] : { lacks: 'no CNI runs, so no Node is Ready' };
  };
  const outcome = cni ?? (await withoutDaemonSet());
  const rollouts = live.filter((it) => isCni(it) || isProxy(it) || isDns(it)).map(rolloutOf);
  const lacksCni = 'lacks' in outcome;
  return {
    ...{ cni: outcome, lacksCni, proxy, dns },
    updated: rollouts.reduce((sum, { updated }) => sum + updated, 0),
    unfinished: (cni?.some(Boolean) ? cni : [proxy, lacksCni ? [] : dns].flat()).filter(Boolean).join('; '),
  };
}
