import { aws } from '@taloskit/aws';
import { pipeline } from '@taloskit/cluster';
import { hcloud } from '@taloskit/hcloud';
import { networkLayout } from '@taloskit/network-layout';
import { networkZone } from '@taloskit/network-zone';
import { nodePool } from '@taloskit/node-pool';
import { talosConfig } from '@taloskit/talos-config';
import { CLOUDS, VERSIONS } from '../support/rig.js';

const PROVIDERS = { hcloud: { stage: hcloud, id: 1 }, aws: { stage: aws, id: 2 } };

/** The one zone of a region that is named after its provider, so nodes are `demo-PROVIDER-1-…`. */
export function zoneOf(provider, [controlPlanes, workers, size = 'small']) {
  const { location, [size]: type } = CLOUDS[provider];
  const { id } = PROVIDERS[provider];
  const pool = nodePool({
    cluster: 'demo',
    zone: networkZone({ layout: networkLayout(), cloud: id, region: { name: provider, id }, zone: 1 }),
    controlPlanes: { type, count: controlPlanes },
    workers: { web: { type, count: workers } },
  });
  return { pool, location };
}

/** What `pipeline` takes. Each provider is given as [control planes, workers, size], or as [] for no zones. */
export function stagesOf(shapes, versions = {}) {
  const { talos, ...settings } = { ...VERSIONS, ...versions };
  const parts = Object.entries(shapes).map(([provider, shape]) => ({
    stage: PROVIDERS[provider].stage,
    zones: shape.length > 0 ? [zoneOf(provider, shape)] : [],
  }));
  const pools = parts.flatMap(({ zones }) => zones.map(({ pool }) => pool));
  return {
    clouds: parts.map(({ stage, zones }) => stage({ cluster: 'demo', talos, zones })),
    configs: (input) => talosConfig({ pools, talos, ...settings, ...input }),
  };
}

export const pipelineOf = (shapes, versions = {}) => pipeline(stagesOf(shapes, versions));
