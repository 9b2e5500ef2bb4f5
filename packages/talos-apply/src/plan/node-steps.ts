import { TaloskitError, change, compareVersions, retry, type CallOptions, type Step } from '@taloskit/core';
import { applyConfig } from '../configure.js';
import { checkRemovedApis } from '../kubernetes/index.js';
import { keepSnapshot, snapshotKeeperOf } from '../snapshots.js';
import { COMPONENTS, COMPONENT_NAMES, checkKubernetesPath, lowestVersion } from '../upgrade-kubernetes.js';
import { pullImages, tagOf, upgradeComponent } from '../upgrade-kubernetes.js';
import { upgradeTalos } from '../upgrade-talos.js';
import type { NodeDrift } from './drift.js';
import { rollout, type NodeStep, type PlanContext } from './input.js';

export function configSteps({ fleet }: PlanContext, drifts: readonly NodeDrift[]): NodeStep[] {
  return drifts.flatMap(({ node, config }) => {
    if (!config) return [];
    const { name, zone } = node;
    const { fields, summary, reboot, renames } = config;
    const impact = [...(reboot ? (['reboot'] as const) : []), ...(renames ? (['rename'] as const) : [])];
    return {
      node,
      change: change({ action: 'update', kind: 'config', name, zone, summary, fields, ...(reboot && { impact }) }),
      run: (options: CallOptions) => applyConfig(fleet, node, config, options),
    };
  });
}

export function talosSteps({ fleet }: PlanContext, drifts: readonly NodeDrift[]): NodeStep[] {
  return drifts.flatMap(({ node, talos }) => {
    if (!talos) return [];
    const { name, zone } = node;
    return {
      node,
      change: change({ action: 'update', kind: 'Talos', name, zone, summary: talos.summary, impact: ['reboot'] }),
      run: (options: CallOptions) => upgradeTalos(fleet, node, talos.installer, options),
    };
  });
}

function componentSteps(
  { fleet }: PlanContext,
  drifts: readonly NodeDrift[],
  component: (typeof COMPONENTS)[number],
  alone = true,
): NodeStep[] {
  return drifts.flatMap(({ node, liveImages, newImages }) => {
    const image = newImages[component];
    if (image === undefined) return [];
    const { name, zone } = node;
    const tag = tagOf(image);
    const summary = `${tagOf(liveImages[component] ?? '')} to ${tag}`;
    return {
      node,
      change: change({ action: 'update', kind: COMPONENT_NAMES[component], name, zone, summary, impact: ['restart'] }),
      run: (options: CallOptions) => upgradeComponent(fleet, node, { component, tag, alone }, options),
    };
  });
}

/** A component that a new version broke is mended by another version, so it cannot wait for its node to be well. */
export function componentRepairs(context: PlanContext, drifts: readonly NodeDrift[]): Step[] {
  const { state } = context;
  const oldest = lowestVersion(drifts.flatMap(({ liveImages }) => Object.values(liveImages)));
  const broken = drifts.filter(({ node }) => state.members && state.nodes.get(node.name)?.fault);
  const hasMoved = ({ liveImages, newImages }: NodeDrift, component: (typeof COMPONENTS)[number]) => {
    const [live, wanted] = [lowestVersion([liveImages[component]]), lowestVersion([newImages[component]])];
    return live && wanted && oldest && (compareVersions(live, oldest) > 0 || compareVersions(live, wanted) > 0);
  };
  return COMPONENTS.flatMap((component) =>
    componentSteps(
      context,
      broken.filter((drift) => hasMoved(drift, component)),
      component,
      false,
    ),
  );
}

/** The stages of a Kubernetes upgrade, up to the kubelets. Throws if the path is not supported. */
export async function kubernetesStages(
  context: PlanContext,
  drifts: readonly NodeDrift[],
  options: CallOptions,
): Promise<Step[][]> {
  const { fleet, state } = context;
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
  const prePull: Step = {
    change: change({ action: 'check', kind: 'images', name: 'of the new Kubernetes version' }),
    async run(call) {
      await Promise.all(moving.map(({ node, newImages }) => pullImages(fleet, node, newImages, call)));
      if (to) await keepSnapshot(fleet, `before-kubernetes-${to.tag}`, call);
    },
  };
  return [
    [prePull],
    ...COMPONENTS.flatMap((component) => rollout(context, componentSteps(context, moving, component))),
  ];
}
