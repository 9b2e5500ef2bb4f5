import { TaloskitError, apiEndpoints, recordedEndpoint } from '@taloskit/core';
import type { ClusterConfigs, Observation, Platforms } from '@taloskit/core';
import { talosConfig, type SecretsBundle } from '@taloskit/talos-config';
import type { Definition } from './spec/definition.js';

export interface RenderInput {
  readonly secrets: SecretsBundle;
  readonly platforms: Platforms;
  readonly endpoint?: string;
  /** The record's, where the spec names none. */
  readonly contract?: string;
  /** Default: the spec's. */
  readonly kubernetesVersion?: string;
}

export function renderConfigs(definition: Definition, input: RenderInput): ClusterConfigs {
  const { spec, pools, patches, talosVersion } = definition;
  const { secrets, platforms, endpoint = spec.endpoint, kubernetesVersion = definition.kubernetesVersion } = input;
  return talosConfig({
    secrets,
    pools,
    platforms,
    endpoint,
    patches,
    talos: { version: talosVersion, contract: spec.talos.contract ?? input.contract },
    kubernetes: { version: kubernetesVersion },
    allowPodMetadataAccess: spec.allowPodMetadataAccess,
    allowUnknown: spec.talos.allowUnknown,
  });
}

/** Renders each distinct input once: a run plans several times, mostly from the same. */
export function cachedRenderer(definition: Definition): (input: RenderInput) => ClusterConfigs {
  const caches = new WeakMap<SecretsBundle, Map<string, ClusterConfigs>>();
  return (input) => {
    const cache = caches.get(input.secrets) ?? new Map<string, ClusterConfigs>();
    const key = JSON.stringify(input);
    const configs = cache.get(key) ?? renderConfigs(definition, input);
    caches.set(input.secrets, cache.set(key, configs));
    return configs;
  };
}

/** The spec's endpoint or, by default, the address that the cluster was created with. */
export function endpointOf(
  { spec, pools }: Definition,
  { record, platforms, inventory }: Observation,
): string | undefined {
  const candidates = apiEndpoints(pools, platforms);
  const holder = inventory.zones.find(({ endpoints }) => record && endpoints.includes(record.endpoint));
  if (record && holder && !candidates.includes(record.endpoint)) {
    throw new TaloskitError(
      `Zone ${holder.name} holds the cluster's endpoint, ${record.endpoint}, which this edit would take away.`,
      {
        code: 'immutable-field',
        hint: 'Keep its control planes. Only a cluster created with a DNS name as its `endpoint` can give up every zone.',
      },
    );
  }
  return spec.endpoint ?? candidates.find((address) => recordedEndpoint(address) === record?.endpoint) ?? candidates[0];
}
