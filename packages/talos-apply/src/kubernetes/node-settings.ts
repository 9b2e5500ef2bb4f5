import { retry, type CallOptions, type FieldChange, type Impact, type Taint } from '@taloskit/core';
import type { KubeClient, KubeNode, NodeEdit } from '@taloskit/kube-client';

export interface NodeSettings {
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
}

// Each lists keys, separated by commas: those that go when they are no longer wanted.
const TRACKED = { labels: 'taloskit/labels', taints: 'taloskit/taints' } as const;

const taintId = ({ key, effect }: Taint) => `${key}:${effect}`;

function valuesOf({ labels, taints }: NodeSettings, part: keyof NodeSettings): Map<string, string> {
  return new Map(part === 'labels' ? Object.entries(labels) : taints.map((it) => [taintId(it), it.value ?? '']));
}

function compare(node: KubeNode, wanted: NodeSettings, part: keyof NodeSettings) {
  const [live, desired] = [valuesOf(node, part), valuesOf(wanted, part)];
  const annotation = {
    key: TRACKED[part],
    from: node.annotations[TRACKED[part]],
    to: [...desired.keys()].sort().join(),
  };
  const differences = [...new Set([...desired.keys(), ...(annotation.from?.split(',') ?? [])])]
    .map((key) => ({ key, from: live.get(key), to: desired.get(key) }))
    .filter(({ from, to }) => from !== to);
  return { differences, annotation };
}

/** What a kubelet registered but the annotation does not list yet is a change too, or it could never be removed. */
export function nodeSettingChanges(node: KubeNode, wanted: NodeSettings): FieldChange[] {
  return (['labels', 'taints'] as const).flatMap((part) => {
    const { differences, annotation } = compare(node, wanted, part);
    if (differences.length > 0) return differences.map(({ key, from, to }) => ({ path: `${part}.${key}`, from, to }));
    const { key, from, to } = annotation;
    return (from ?? '') === to ? [] : [{ path: `annotations.${key}`, from, to: to || undefined }];
  });
}

/** Adding a label, or a taint that only stops scheduling, is harmless. Pods may rely on what is changed or removed. */
export function nodeSettingImpact(node: KubeNode, wanted: NodeSettings): Impact[] {
  const [labels, taints] = [compare(node, wanted, 'labels').differences, compare(node, wanted, 'taints').differences];
  if (taints.some(({ key, to }) => key.endsWith(':NoExecute') && to !== undefined)) return ['eviction'];
  return [...labels, ...taints].some(({ from }) => from !== undefined) ? ['disruption'] : [];
}

/** Sets labels and taints through the admin API. Only those that were once wanted are ever removed. */
export function syncNodeSettings(kube: KubeClient, name: string, wanted: NodeSettings, options: CallOptions = {}) {
  const edit = (node: KubeNode): NodeEdit | undefined => {
    if (nodeSettingChanges(node, wanted).length === 0) return undefined;
    const [labels, taints] = [compare(node, wanted, 'labels'), compare(node, wanted, 'taints')];
    const changed = new Set(taints.differences.map(({ key }) => key));
    return {
      labels: Object.fromEntries(labels.differences.map(({ key, to }) => [key, to ?? null])),
      annotations: Object.fromEntries([labels, taints].map(({ annotation: { key, to } }) => [key, to || null])),
      taints: [
        ...node.taints.filter((taint) => !changed.has(taintId(taint))),
        ...new Map(wanted.taints.filter((it) => changed.has(taintId(it))).map((it) => [taintId(it), it])).values(),
      ],
    };
  };
  return retry(() => kube.updateNode(name, edit, options), options);
}
