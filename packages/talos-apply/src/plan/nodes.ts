import { TaloskitError, compareVersions, retry, type CallOptions } from '@taloskit/core';
import type { KubernetesComponent } from '@taloskit/talos-config';
import { checkRemovedApis } from '../kubernetes/index.js';
import { snapshotKeeperOf } from '../take-snapshot.js';
import { COMPONENTS, COMPONENT_NAMES, checkKubernetesPath, lowestVersion, tagOf } from '../upgrade-kubernetes.js';
import type { PlanContext } from './context.js';
import type { NodeDrift } from './drift.js';
import { onNode, rollout, type Draft } from './rollout.js';

export function configIntents({ drifts }: PlanContext): Draft[] {
  return drifts.flatMap(({ node, config }) => {
    if (!config) return [];
    const { fields, summary, reboot, renames } = config;
    const impact = reboot ? (['reboot', ...(renames ? (['rename'] as const) : [])] as const) : 'none';
    const work = { do: 'apply-config' } as const;
    return onNode(node, 'config', { action: 'update', summary, fields, impact, needsEveryNode: true, work });
  });
}

export function talosIntents({ drifts }: PlanContext): Draft[] {
  return drifts.flatMap(({ node, talos }) => {
    if (!talos) return [];
    const work = { do: 'upgrade-talos', installer: talos.installer } as const;
    return onNode(node, 'Talos', { action: 'update', summary: talos.summary, impact: ['reboot'], work });
  });
}

function componentIntents(drifts: readonly NodeDrift[], component: KubernetesComponent, alone = true): Draft[] {
  return drifts.flatMap(({ node, liveImages, newImages }) => {
    const image = newImages[component];
    if (image === undefined) return [];
    const work = { do: 'upgrade-component', component, tag: tagOf(image), alone } as const;
    const summary = `${tagOf(liveImages[component] ?? '')} to ${work.tag}`;
    return onNode(node, COMPONENT_NAMES[component], { action: 'update', summary, impact: ['restart'], work });
  });
}

/** A component that a new version broke is mended by another version, so it cannot wait for its node to be well. */
export function componentRepairs({ state, drifts }: PlanContext): Draft[] {
  const oldest = lowestVersion(drifts.flatMap(({ liveImages }) => Object.values(liveImages)));
  const broken = drifts.filter(({ node }) => state.members && state.nodes.get(node.name)?.fault);
  const hasMoved = ({ liveImages, newImages }: NodeDrift, component: KubernetesComponent) => {
    const [live, wanted] = [lowestVersion([liveImages[component]]), lowestVersion([newImages[component]])];
    return live && wanted && oldest && (compareVersions(live, oldest) > 0 || compareVersions(live, wanted) > 0);
  };
  const affected = (component: KubernetesComponent) => broken.filter((drift) => hasMoved(drift, component));
  return COMPONENTS.flatMap((component) => componentIntents(affected(component), component, false));
}

/** The stages of a Kubernetes upgrade, up to the kubelets. Throws if the path is not supported. */
export async function kubernetesStages(context: PlanContext, options: CallOptions): Promise<Draft[][]> {
  const { fleet, state, drifts } = context;
  const moving = drifts.filter(({ newImages }) => Object.keys(newImages).length > 0);
  if (moving.length === 0) return [];

  const from = lowestVersion(
    drifts.flatMap(({ liveImages }) => [liveImages.apiServer, liveImages.controllerManager, liveImages.scheduler]),
  );
  const to = lowestVersion(moving.map(({ newImages }) => newImages.apiServer));
  if (from && to) checkKubernetesPath(from, to);
  if (to) snapshotKeeperOf(fleet);
  if (from && to && to.minor > from.minor && state.kubeNodes) {
    const removed = await retry(async () => checkRemovedApis(await fleet.kube(options), to.tag, options), options);
    if (removed.length > 0) {
      throw new TaloskitError(`Kubernetes ${to.tag} removes APIs that are in use: ${removed.join(', ')}.`, {
        code: 'refused',
        hint: 'Move their users to the newer API versions, then apply again.',
      });
    }
  }
  const ref = { kind: 'images', name: 'of the new Kubernetes version' };
  return [
    [{ ref, action: 'check', work: { do: 'prepare-kubernetes', version: to?.tag } }],
    ...COMPONENTS.flatMap((component) => rollout(context, componentIntents(moving, component))),
  ];
}
