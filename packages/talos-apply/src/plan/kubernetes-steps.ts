import { change, retry, waitFor, type CallOptions, type Change, type ProgressEvent, type Step } from '@taloskit/core';
import { askAny, nodeWait, type Fleet } from '../fleet.js';
import { applyBootstrapManifests, applyManifests, cordonedByUs, nodeSettingChanges } from '../kubernetes/index.js';
import { planBootstrapManifests, planManifests, syncNodeSettings } from '../kubernetes/index.js';
import { uncordon } from '../restart.js';
import type { PlanContext, TargetNode } from './input.js';

export const ETCD_ID = 'etcd';
export const MANIFESTS_ID = 'manifests';

export async function manifestSteps(context: PlanContext, hasCluster: boolean, options: CallOptions) {
  const { fleet, state, manifests, allowDataLoss } = context;
  if (!manifests) return { steps: [], notices: [] };
  const step = (action: Change['action'], parts?: readonly Change[]): Step => ({
    change: change({ id: MANIFESTS_ID, action, kind: 'manifests', name: `(${manifests.size} objects)` }),
    parts,
    after: [ETCD_ID],
    async run(stepOptions) {
      const kube = await fleet.kube(stepOptions);
      const hint = 'Check `taloskit health --skip-kubernetes`, and any patch to cluster.apiServer.';
      await waitFor('the Kubernetes API', () => kube.ready(stepOptions), {
        ...nodeWait(fleet, stepOptions, hint),
        intervalMs: 1000,
      });
      await applyManifests(kube, manifests, { ...stepOptions, allowDataLoss });
    },
  });
  if (!state.kubeNodes)
    return { steps: manifests.size > 0 ? [step(hasCluster ? 'check' : 'create')] : [], notices: [] };
  const { changes, notices } = await planManifests(await fleet.kube(options), manifests, { ...options, allowDataLoss });
  return { steps: changes.length > 0 ? [step('update', changes)] : [], notices };
}

async function talosObjects(fleet: Fleet, options: CallOptions): Promise<object[]> {
  return (
    await retry(() => askAny(fleet, fleet.controlPlanes, (api) => api.bootstrapManifests(options)), options)
  ).reveal();
}

/** Talos only creates its own manifests, so kube-proxy, CoreDNS and inline manifests change only through this. */
export async function bootstrapManifestSteps(
  { fleet, state }: PlanContext,
  isUpgrading: boolean,
  options: CallOptions,
) {
  const notices: string[] = [];
  const onProgress = (event: ProgressEvent) =>
    event.type === 'notice' ? notices.push(event.message) : options.onProgress?.(event);
  const parts =
    state.kubeNodes && !isUpgrading
      ? await planBootstrapManifests(await fleet.kube(options), await talosObjects(fleet, options), {
          ...options,
          onProgress,
        })
      : undefined;
  const step: Step = {
    change: change({ action: 'update', kind: 'manifests', name: 'of Talos', summary: 'kube-proxy, CoreDNS, the CNI' }),
    parts,
    run: async (call) => applyBootstrapManifests(await fleet.kube(call), await talosObjects(fleet, call), call),
  };
  return { steps: isUpgrading || parts?.length ? [step] : [], notices };
}

/** Labels and taints, and the cordon of a run that was interrupted. */
export function nodeObjectSteps({ fleet, kubeNodeOf }: PlanContext, node: TargetNode, willRestart: boolean): Step[] {
  const kubeNode = kubeNodeOf(node);
  if (!kubeNode) return [];
  const { name, zone, adminSettings } = node;
  const fields = adminSettings ? nodeSettingChanges(kubeNode, adminSettings) : [];
  const steps: Step[] = [];
  if (adminSettings && fields.length > 0) {
    steps.push({
      change: change({ action: 'update', kind: 'labels and taints', name, zone, fields }),
      run: async (options) => syncNodeSettings(await fleet.kube(options), kubeNode.name, adminSettings, options),
    });
  }
  if (cordonedByUs(kubeNode) && !willRestart) {
    steps.push({
      change: change({ action: 'delete', kind: 'cordon', name, zone, summary: 'left by an interrupted run' }),
      after: [`node/${name}`],
      run: (options) => uncordon(fleet, node, options),
    });
  }
  return steps;
}
