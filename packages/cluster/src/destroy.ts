import { destroyClouds, type CallOptions, type Destruction } from '@taloskit/core';
import { declined } from './consent.js';
import { checkSecrets, observe, open, type ClusterOptions } from './context.js';
import type { ClusterSource } from './spec/source.js';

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
  const cluster = context.definition.spec.name;
  const observeOurs = async (call: CallOptions) => {
    const observation = await observe(context, call);
    if (!withoutSecrets) checkSecrets(context, observation, await context.local.store.read(call));
    return observation;
  };
  const approve = async (destruction: Destruction) => {
    if (confirm && !(await confirm({ cluster, ...destruction }))) throw declined();
  };
  const destruction = await destroyClouds(observeOurs, { ...context.call, deleteVolumes, approve });
  await context.local.forget();
  return { cluster, ...destruction };
}
