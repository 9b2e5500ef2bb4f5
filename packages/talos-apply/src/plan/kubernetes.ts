import type { CallOptions, Change, ProgressEvent } from '@taloskit/core';
import type { Effect, Ref } from '@taloskit/engine';
import { bootstrapManifests, type NodeRef } from '../fleet.js';
import { cordonedByUs, nodeSettingChanges, planBootstrapManifests, planManifests } from '../kubernetes/index.js';
import type { PlanContext } from './context.js';
import type { TargetNode } from './input.js';
import { onNode, type Draft } from './rollout.js';

export const ETCD = { kind: 'etcd', name: 'cluster' };
export const SPEC_MANIFESTS = { kind: 'manifests', name: 'of the spec' };

function objectEffect({ id, kind, name, impact, ...shown }: Change): Effect {
  return { ...shown, ref: { kind, name, qualifier: id }, impact: impact ?? (shown.action === 'delete' ? [] : 'none') };
}

export async function manifestIntents(context: PlanContext, hasCluster: boolean, options: CallOptions) {
  const { fleet, state, manifests, allowDataLoss } = context;
  if (!manifests) return { drafts: [], notices: [] };
  const common = { ref: SPEC_MANIFESTS, impact: 'none', after: [ETCD] as Ref[] } as const;
  if (!state.kubeNodes) {
    // What would be pruned cannot be seen yet, so that is left to a later round, and to consent.
    const summary = `${manifests.size} objects${hasCluster ? ', once the Kubernetes API answers' : ''}`;
    const work = { do: 'apply-manifests', prune: false } as const;
    const blind: Draft = {
      ...common,
      action: hasCluster ? 'update' : 'create',
      summary,
      waitsForNode: hasCluster,
      work,
    };
    return { drafts: manifests.size > 0 ? [blind] : [], notices: [] };
  }
  const { changes, notices } = await planManifests(await fleet.kube(options), manifests, { ...options, allowDataLoss });
  const work = { do: 'apply-manifests', prune: true } as const;
  const draft: Draft = { ...common, action: 'update', parts: changes.map(objectEffect), work };
  return { drafts: changes.length > 0 ? [draft] : [], notices };
}

/** Talos only creates its own manifests, so kube-proxy, CoreDNS and inline manifests change only through this. */
export async function talosManifestIntents({ fleet, state }: PlanContext, isUpgrading: boolean, options: CallOptions) {
  const notices: string[] = [];
  const onProgress = (event: ProgressEvent) =>
    event.type === 'notice' ? notices.push(event.message) : options.onProgress?.(event);
  const compare = async () =>
    planBootstrapManifests(await fleet.kube(options), await bootstrapManifests(fleet, options), {
      ...options,
      onProgress,
    });
  const parts = state.kubeNodes && !isUpgrading ? (await compare()).map(objectEffect) : undefined;
  const draft: Draft = {
    ref: { kind: 'manifests', name: 'of Talos' },
    ...{ action: 'update', summary: 'kube-proxy, CoreDNS, the CNI', impact: 'none', parts },
    work: { do: 'apply-talos-manifests' },
  };
  return { drafts: isUpgrading || parts?.length ? [draft] : [], notices };
}

export function nodeSettingIntents({ kubeNodeOf }: PlanContext, node: TargetNode): Draft[] {
  const kubeNode = kubeNodeOf(node);
  const fields = kubeNode && node.adminSettings ? nodeSettingChanges(kubeNode, node.adminSettings) : [];
  const work = { do: 'sync-node-settings' } as const;
  return fields.length > 0
    ? [onNode(node, 'labels and taints', { action: 'update', fields, impact: 'none', work })]
    : [];
}

export function cordonIntents({ kubeNodeOf }: PlanContext, node: NodeRef): Draft[] {
  const kubeNode = kubeNodeOf(node);
  if (!kubeNode || !cordonedByUs(kubeNode)) return [];
  const summary = 'left by an interrupted run';
  return [onNode(node, 'cordon', { action: 'delete', summary, impact: 'none', work: { do: 'uncordon' } })];
}
