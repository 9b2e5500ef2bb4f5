import { isNode, removalRef, type Resources, type Wanted } from '@taloskit/cloud-kit';
import type { CallOptions, ClusterConfigs } from '@taloskit/core';
import type { ClusterRecord } from '@taloskit/engine';
import { uniq } from 'es-toolkit/array/uniq';
import type { Choices } from './choices.js';
import { planDns } from './dns.js';
import { BUILDER_ROLE } from './image-builder.js';
import type { Live, State } from './inventory.js';
import { wantedNetwork } from './network.js';
import type { Settings } from './options.js';
import { Project } from './project.js';
import { imagesFor } from './snapshots.js';
import { listKeys, placeholderKey } from './ssh-key.js';
import { userDataFor } from './user-data.js';

export interface PlanInput {
  readonly project: Project;
  readonly settings: Settings;
  readonly facts: Choices;
  readonly configs: ClusterConfigs;
  readonly record: ClusterRecord;
  /** For `catch`, where a failure may mean that the stock has changed. */
  readonly forgetStock: (error: unknown) => never;
}

export async function wantedResources(state: State, input: PlanInput, options: CallOptions): Promise<Resources<Live>> {
  const { project, configs, facts } = input;
  const orders = [...facts.orders.values()];
  const userData = userDataFor(orders.map(({ spec }) => spec).filter(isNode), configs);
  const isBuilder = ({ role }: Live) => role === BUILDER_ROLE;
  const builders = state.resources.filter(isBuilder);
  const [dns, keys] = await Promise.all([
    planDns(project, configs, options),
    orders.length + builders.length > 0 ? listKeys(project, options) : [],
  ]);
  // The key first: only a leftover server makes the next run look for leftovers.
  const debris = [...keys.filter(isBuilder), ...builders].map((item) => ({
    ...item,
    summary: 'left by an interrupted snapshot build',
  }));
  const images = await imagesFor(orders, { ...input, debris: debris.map(removalRef) }, options);
  const sshKey = placeholderKey(project, keys);
  const all: Wanted[] = [
    ...(orders.length > 0 ? [sshKey] : []),
    ...uniq([...images.values()]).flatMap(({ build }) => build ?? []),
    ...dns.wanted,
    ...state.networks.flatMap((site) => wantedNetwork(site, { ...input, sshKey, userData, images })),
  ];
  const create = (item: Wanted) => async (call: CallOptions) => item.create?.(call).catch(input.forgetStock);
  return { ...dns, debris, wanted: all.map((item) => (item.create ? { ...item, create: create(item) } : item)) };
}
