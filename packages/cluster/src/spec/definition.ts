import { isIPv4 } from 'node:net';
import { aws, type AwsZoneOptions } from '@taloskit/aws';
import { MAX_NODES, TaloskitError, groupBy, parseVersion, throwProblems, topologyProblems } from '@taloskit/core';
import type { CloudDriver, NodePool, Patch, Problem, YamlInput, YamlPath } from '@taloskit/core';
import { hcloud } from '@taloskit/hcloud';
import { networkLayout } from '@taloskit/network-layout';
import { networkZone } from '@taloskit/network-zone';
import { nodePool, type PoolOptions } from '@taloskit/node-pool';
import type { Environment } from '../environment.js';
import { fileReader } from './files.js';
import { AWS_ZONE_KEYS, type PoolSpec } from './schema.js';
import type { SpecSource } from './source.js';

/** A spec with its files read and its offline stages run. */
export interface Definition extends SpecSource {
  readonly pools: readonly NodePool[];
  /** One for each provider, with or without zones. */
  readonly drivers: readonly CloudDriver[];
  readonly patches: Readonly<Record<'all' | 'controlPlanes' | 'workers', Patch[]>>;
  readonly manifests: readonly YamlInput[];
  readonly talosVersion: string;
  readonly kubernetesVersion: string;
}

interface PlacedZone {
  readonly provider: string;
  readonly path: YamlPath;
  readonly options: AwsZoneOptions;
}

const DEFAULT_CLOUD = { hcloud: 1, aws: 2 };
const MAX_ZONES = 500;
const DNS_NAME = /^(?=.{1,253}$)([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** Reports every fault of every zone at once, each at its place in the file. */
export async function define(source: SpecSource, environment: Environment): Promise<Definition> {
  const { spec, subject, problemAt } = source;
  throwProblems(subject, sizeProblems(source));
  const problems = wholeSpecProblems(source);
  const files = fileReader(source, problems);

  function stage<T>(run: () => T, locate: (path: string[]) => YamlPath): T | undefined {
    try {
      return run();
    } catch (error) {
      if (!(error instanceof TaloskitError) || error.problems.length === 0) throw error;
      problems.push(...error.problems.map(({ path, message }) => problemAt(locate(path.split('.')), message)));
      return undefined;
    }
  }

  async function poolOptions({ patches, nodes = {}, ...pool }: PoolSpec, at: YamlPath): Promise<PoolOptions> {
    const overrides = Object.entries(nodes).map(async ([slot, node]) => {
      if (!/^[1-9]\d*$/.test(slot))
        problems.push(problemAt([...at, 'nodes', slot], 'is no slot; write it as 1, 2 or 3'));
      return [
        slot,
        { ...node, patches: await files.patches(node.patches, [...at, 'nodes', slot, 'patches']) },
      ] as const;
    });
    return {
      ...pool,
      patches: await files.patches(patches, [...at, 'patches']),
      nodes: Object.fromEntries(await Promise.all(overrides)),
    };
  }

  const layout = networkLayout(spec.network);
  const zones: PlacedZone[] = [];
  for (const [name, { id, provider, location, image, cloud = DEFAULT_CLOUD[provider], ...region }] of Object.entries(
    spec.regions,
  )) {
    for (const [number, { controlPlanes, workers = {}, ...settings }] of Object.entries(region.zones)) {
      const path = ['regions', name, 'zones', number];
      const zone = stage(
        () => networkZone({ layout, region: { name, id }, zone: Number(number), cloud }),
        ([key, part]) =>
          key === 'zone' ? path : ['regions', name, ...(key === 'cloud' ? [key] : part === 'id' ? [part] : [])],
      );
      const pools = {
        controlPlanes: controlPlanes && (await poolOptions(controlPlanes, [...path, 'controlPlanes'])),
        workers: Object.fromEntries(
          await Promise.all(
            Object.entries(workers).map(
              async ([key, pool]) => [key, await poolOptions(pool, [...path, 'workers', key])] as const,
            ),
          ),
        ),
      };
      const pool =
        zone &&
        stage(
          () => nodePool({ cluster: spec.name, zone, ...pools }),
          (at) => (at[0] === 'cluster' ? ['name'] : [...path, ...at]),
        );
      if (pool) zones.push({ provider, path, options: { ...settings, pool, location, image } });
      for (const key of provider === 'aws' ? [] : AWS_ZONE_KEYS.filter((each) => each in settings)) {
        problems.push(problemAt([...path, key], 'applies only to AWS; remove it'));
      }
    }
  }

  const pools = zones.map(({ options }) => options.pool);
  const locateInZone = ([name, ...rest]: string[]): YamlPath => {
    const path = zones.find(({ options }) => options.pool.zone.name === name)?.path;
    if (!path) return name === 'cluster' ? ['name'] : [name ?? '', ...rest];
    return [...(rest[0] === 'location' || rest[0] === 'image' ? path.slice(0, 2) : path), ...rest];
  };
  const talosVersion = parseVersion(spec.talos.version).tag;
  const common = (provider: string) => ({
    cluster: spec.name,
    talos: { ...spec.talos, version: talosVersion },
    zones: zones.filter((zone) => zone.provider === provider).map(({ options }) => options),
  });
  stage(() => throwProblems(subject, topologyProblems(pools)), locateInZone);
  const clouds = [
    stage(() => aws({ ...common('aws'), ...environment.aws }), locateInZone),
    stage(() => hcloud({ ...common('hcloud'), ...environment.hcloud }), locateInZone),
  ];
  const [all, controlPlanes, workers, manifests] = await Promise.all([
    files.patches(spec.patches?.all, ['patches', 'all']),
    files.patches(spec.patches?.controlPlanes, ['patches', 'controlPlanes']),
    files.patches(spec.patches?.workers, ['patches', 'workers']),
    files.manifests(spec.manifests ?? []),
  ]);
  problems.sort((a, b) => (a.file ?? '').localeCompare(b.file ?? '') || (a.line ?? 0) - (b.line ?? 0));
  throwProblems(subject, problems);
  return {
    ...source,
    pools,
    drivers: clouds.flatMap((cloud) => cloud?.driver ?? []),
    patches: { all, controlPlanes, workers },
    manifests,
    talosVersion,
    kubernetesVersion: parseVersion(spec.kubernetes.version).tag,
  };
}

const nodeCount = ({ count, removed = [] }: PoolSpec) => count - new Set(removed).size;

function zonesOf({ spec }: SpecSource) {
  return Object.values(spec.regions).flatMap(({ zones }) => Object.values(zones));
}

/** Checked before any node is built. A pool that is too large by itself gets the stage's more exact message. */
function sizeProblems(source: SpecSource): Problem[] {
  const zones = zonesOf(source);
  const pools = zones.flatMap(({ controlPlanes, workers = {} }) => [
    ...(controlPlanes ? [controlPlanes] : []),
    ...Object.values(workers),
  ]);
  const count = pools.reduce((sum, pool) => sum + Math.min(Math.max(nodeCount(pool), 0), 229), 0);
  const sizes = [
    ['nodes', count, MAX_NODES],
    ['pools', pools.length, MAX_NODES],
    ['zones', zones.length, MAX_ZONES],
  ] as const;
  return sizes
    .filter(([, size, limit]) => size > limit)
    .map(([what, size, limit]) =>
      source.problemAt(['regions'], `asks for ${size} ${what}; the limit is ${limit}, so split the cluster`),
    );
}

function wholeSpecProblems(source: SpecSource): Problem[] {
  const { spec, problemAt } = source;
  const problems: Problem[] = [];
  if (!zonesOf(source).some(({ controlPlanes }) => controlPlanes && nodeCount(controlPlanes) > 0)) {
    problems.push(
      problemAt(
        ['regions'],
        'has no control plane; add `controlPlanes` to a zone, or use `taloskit destroy` to delete the cluster',
      ),
    );
  }
  if (spec.endpoint !== undefined && !isIPv4(spec.endpoint) && !DNS_NAME.test(spec.endpoint)) {
    problems.push(
      problemAt(
        ['endpoint'],
        'is no DNS name or IPv4 address; give it without "https://" or a port, such as kube.example.com',
      ),
    );
  }
  const regions = Object.entries(spec.regions);
  for (const [first, ...others] of groupBy(
    regions,
    ([, { id, provider, cloud = DEFAULT_CLOUD[provider] }]) => `${cloud}.${id}`,
  ).values()) {
    for (const [name] of others)
      problems.push(problemAt(['regions', name, 'id'], `is also the id of region ${first?.[0] ?? ''}; choose another`));
  }
  for (const [name, { zones }] of regions) {
    if (Object.keys(zones).length === 0)
      problems.push(problemAt(['regions', name, 'zones'], 'is empty; add a zone, or remove the region'));
  }
  return problems;
}
