import { hasCode, type CallOptions, type Change } from '@taloskit/core';
import { refOf, type KubeClient, type KubeObject, type KubeRef } from '@taloskit/kube-client';
import { FIELD_MANAGER, retryEach } from './calls.js';
import { definitionIn, groupOf, idOf, identityOf, isKind, nameOf, objectChange, stagesOf } from './objects.js';
import { typeName } from './objects.js';

/** On every object applied from a manifest. Without it, an object with no other field would have no manager. */
export const APPLIED = 'taloskit/manifest';

export interface Removal {
  readonly ref: KubeRef;
  readonly uid: string | undefined;
  /** The object belongs to Talos or to Kubernetes, so only the manifest's fields go. */
  readonly fieldsOnly: boolean;
  readonly change: Change;
}

export interface Pruning {
  readonly removals: readonly Removal[];
  readonly kept: readonly { readonly ref: KubeRef; readonly notice: string }[];
}

const HOLD_DATA = ['Namespace', 'PersistentVolumeClaim', 'PersistentVolume', 'CustomResourceDefinition'];
const SYSTEM_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

export const isTalos = (manager: string) => /^(talos|talosctl|machined)$/.test(manager);

export async function planPruning(
  kube: KubeClient,
  { listed, wanted }: { listed: readonly KubeRef[]; wanted: readonly KubeRef[] },
  { allowDataLoss = false, ...options }: CallOptions & { allowDataLoss?: boolean },
): Promise<Pruning> {
  const wantedIds = new Set(wanted.map(identityOf));
  const surplus = listed.filter((ref) => !wantedIds.has(identityOf(ref)));
  const found = await retryEach(surplus, (ref) => findInAnyVersion(kube, ref, options), options);
  // An entry made before its kind was served may have guessed the scope, so the live object's identity decides.
  const leaving = new Map(found.filter(wasAppliedByUs).map((live) => [idOf(live), live]));
  for (const id of wantedIds) leaving.delete(id);

  const namespacesInUse = new Set(wanted.map(({ namespace }) => namespace));
  const typesInUse = new Set(wanted.map(typeName));
  const removals: Removal[] = [];
  const kept: Pruning['kept'][number][] = [];
  for (const live of leaving.values()) {
    const ref = refOf(live);
    const { uid, managedFields = [] } = live.metadata;
    const isNamespace = isKind(ref, 'Namespace');
    const holdsData = isKind(ref, ...HOLD_DATA);
    if ((isNamespace && SYSTEM_NAMESPACES.includes(ref.name)) || managedFields.some((it) => isTalos(it.manager))) {
      const change = objectChange(ref, { action: 'update', summary: "remove the manifest's fields" });
      removals.push({ ref, uid, fieldsOnly: true, change });
    } else if (isNamespace ? namespacesInUse.has(ref.name) : typesInUse.has(definitionIn(live)?.type ?? '')) {
      kept.push({ ref, notice: keptNotice(ref, 'other manifests still use it') });
    } else if (holdsData && !allowDataLoss) {
      kept.push({ ref, notice: keptNotice(ref, 'deleting it could lose data, which needs --allow-data-loss') });
    } else {
      const change = objectChange(ref, { action: 'delete', ...(holdsData && { impact: ['data-loss'] }) });
      removals.push({ ref, uid, fieldsOnly: false, change });
    }
  }
  return { removals, kept };
}

/** In the reverse of the order of creation. */
export async function prune(kube: KubeClient, removals: readonly Removal[], options: CallOptions): Promise<void> {
  for (const stage of stagesOf(removals, ({ ref }) => ref).reverse()) {
    await retryEach(stage, (removal) => remove(kube, removal, options), options);
  }
}

async function remove(kube: KubeClient, { ref, uid, fieldsOnly }: Removal, options: CallOptions): Promise<void> {
  if (!fieldsOnly) return kube.delete(ref, { ...options, uid });
  const { apiVersion, kind, ...metadata } = ref;
  try {
    await kube.apply({ apiVersion, kind, metadata: { ...metadata, uid } }, { ...options, fieldManager: FIELD_MANAGER });
  } catch (error) {
    if (!hasCode(error, 'invalid-input')) throw error;
    // The object cannot do without one of the fields. They stay, with no owner, for Talos's values to replace.
    const live = await kube.get(ref, options);
    const { resourceVersion, managedFields = [] } = live?.metadata ?? {};
    const others = managedFields.filter(({ manager }) => manager !== FIELD_MANAGER);
    const released = { resourceVersion, managedFields: others, annotations: { [APPLIED]: null } };
    await kube.patch(ref, { metadata: released }, options);
  }
}

async function findInAnyVersion(kube: KubeClient, ref: KubeRef, options: CallOptions): Promise<KubeObject | undefined> {
  if (await kube.resource(ref, options)) return kube.get(ref, options);
  const versions = await kube.apiVersions(options);
  for (const apiVersion of versions.filter((version) => groupOf(version) === groupOf(ref.apiVersion))) {
    const live = await kube.get({ ...ref, apiVersion }, options);
    if (live) return live;
  }
  return undefined;
}

function wasAppliedByUs(live: KubeObject | undefined): live is KubeObject {
  const { annotations = {}, managedFields = [], deletionTimestamp } = live?.metadata ?? {};
  const isOurs = managedFields.some(({ manager, operation }) => manager === FIELD_MANAGER && operation === 'Apply');
  return isOurs && APPLIED in annotations && !deletionTimestamp;
}

function keptNotice(ref: KubeRef, reason: string): string {
  const target = `${typeName(ref).toLowerCase()} ${ref.name}${ref.namespace ? ` -n ${ref.namespace}` : ''}`;
  return (
    `${ref.kind} ${nameOf(ref)} is no longer in the manifests, but stays: ${reason}. ` +
    `Remove it with \`kubectl delete ${target}\`, or keep it for good with \`kubectl annotate ${target} ${APPLIED}-\`.`
  );
}
