import type { CallOptions } from '@taloskit/core';
import { destroyClouds, isBeingLoaded, type Destruction } from '@taloskit/engine';
import { observeInfrastructure, observeWithSecrets, open, type ClusterOptions, type ClusterSource } from './context.js';

export interface DestroyOptions extends ClusterOptions {
  /** Asked before the first deletion. Default: go on. */
  readonly confirm?: (plan: DestroyResult) => boolean | Promise<boolean>;
  /** Also delete the volumes that were made from inside the cluster. Default: false. */
  readonly deleteVolumes?: boolean;
  /** Do not ask the secrets to prove that this is the right cluster of that name. Default: false. */
  readonly withoutSecrets?: boolean;
}

export interface DestroyResult extends Destruction {
  readonly cluster: string;
}

/** Deletes what carries the cluster's labels, through the cloud APIs alone. The secrets and snapshots stay. */
export async function destroy(source: ClusterSource, options: DestroyOptions = {}): Promise<DestroyResult> {
  const context = await open(source, options);
  const { confirm, deleteVolumes, withoutSecrets } = options;
  const { name: cluster } = context.definition;
  if (isBeingLoaded()) return { cluster, changes: [], leftovers: [] };
  const observe = async (call: CallOptions) =>
    withoutSecrets ? observeInfrastructure(context, call) : (await observeWithSecrets(context, call)).clouds;
  const destruction = await destroyClouds(observe, {
    ...{ ...context.call, deleteVolumes },
    confirm: confirm && ((shown) => confirm({ cluster, ...shown })),
  });
  await context.local.forget();
  return { cluster, ...destruction };
}
