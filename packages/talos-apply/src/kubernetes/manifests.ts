import { change, retry, type CallOptions, type Change } from '@taloskit/core';
import { refOf, type KubeClient } from '@taloskit/kube-client';
import { uniq } from 'es-toolkit/array/uniq';
import { FIELD_MANAGER, each } from './calls.js';
import { compareManifests } from './compare-manifests.js';
import { INVENTORY, inventoryText, readInventory, writeInventory } from './inventory.js';
import { identityOf, nameOf } from './objects.js';
import { applyObject } from './preview.js';
import { planPruning, prune } from './pruning.js';
import type { Manifests } from './read-manifests.js';

export interface ManifestOptions extends CallOptions {
  /** Also prune namespaces, volumes, volume claims and custom resource definitions. Default: false. */
  readonly allowDataLoss?: boolean;
  /** If false, what left the manifests stays, and stays listed. Default: true. */
  readonly prune?: boolean;
}

export interface ManifestPlan {
  readonly changes: Change[];
  readonly notices: string[];
}

async function compareAll(kube: KubeClient, manifests: Manifests, options: ManifestOptions) {
  const listed = await readInventory(kube, options);
  const stages = await compareManifests(kube, manifests.entries.reveal(), options);
  const wanted = stages.flat().map(({ object }) => refOf(object));
  const { removals, kept } =
    options.prune === false
      ? { removals: [], kept: listed.map((ref) => ({ ref, notice: undefined })) }
      : await planPruning(kube, { listed, wanted }, options);
  const changes = [...stages.flat(), ...removals].flatMap((step) => step.change ?? []);
  const listedIds = new Set(listed.map(identityOf));
  if (changes.length === 0 && !wanted.every((ref) => listedIds.has(identityOf(ref)))) {
    changes.push(change({ action: 'update', kind: 'manifest inventory', name: nameOf(INVENTORY) }));
  }
  const notices = uniq([...stages.flat(), ...kept].flatMap(({ notice }) => notice ?? []));
  return { listed, stages, wanted, removals, kept, changes, notices };
}

/** Read-only. Changes name fields, never their values. */
export async function planManifests(
  kube: KubeClient,
  manifests: Manifests,
  options: ManifestOptions = {},
): Promise<ManifestPlan> {
  const { changes, notices } = await compareAll(kube, manifests, options);
  return { changes, notices };
}

/** Applies what differs, then prunes what earlier runs applied and the manifests no longer hold. */
export async function applyManifests(kube: KubeClient, manifests: Manifests, options: ManifestOptions = {}) {
  const { listed, stages, wanted, removals, kept, changes } = await compareAll(kube, manifests, options);
  if (changes.length === 0) return;

  // An object is listed before it is made and until it is gone, so a run that is cut short forgets none.
  const meanwhile = [...listed, ...wanted];
  if (inventoryText(meanwhile) !== inventoryText(listed)) await writeInventory(kube, meanwhile, options);
  for (const stage of stages) {
    await each(
      stage.filter((step) => step.change),
      ({ object, schemaIsNew }) => applyObject(kube, object, { ...options, fieldManager: FIELD_MANAGER, schemaIsNew }),
    );
  }
  await prune(kube, removals, options);

  // The scope of a kind that an operator added is known only now.
  const applied = await each(wanted, async (ref) => {
    const resource = await retry(() => kube.resource(ref, options), options);
    return { ...ref, namespace: resource?.namespaced === false ? undefined : (ref.namespace ?? 'default') };
  });
  const afterwards = [...applied, ...kept.map(({ ref }) => ref)];
  if (inventoryText(afterwards) !== inventoryText(meanwhile)) await writeInventory(kube, afterwards, options);
}
