import { isDeepStrictEqual } from 'node:util';
import type { NodePool } from '@taloskit/core';
import { setting, type Config } from '../documents/config.js';
import { bothPaths } from '../documents/forms.js';
import { overlap, rangesOf } from '../fields/formats.js';
import { hostnameOf } from '../live/describe.js';
import { checkAt, findingIf, type Finding } from './finding.js';
import { usesKubeSpan } from './validation.js';

const SUBNETS = ['cluster.network.podSubnets', 'cluster.network.serviceSubnets'].flatMap(bothPaths);
const SAME_EVERYWHERE = [
  ...SUBNETS,
  ...['cluster.network.dnsDomain', 'cluster.id', 'cluster.secret'].flatMap(bothPaths),
  'cluster.token',
  'machine.token',
];

/** Checks each node's config against the cluster's zones and the configs that it has seen before. */
export function clusterChecker(pools: readonly NodePool[]): (config: Config) => Finding[] {
  const zones = rangesOf(pools.map(({ zone }) => zone.cidr));
  const spansZones = pools.filter(({ nodes }) => nodes.length > 0).length > 1;
  const overlaps = SUBNETS.map((path) =>
    checkAt(path, (subnets) =>
      findingIf(overlap(rangesOf(subnets), zones), path, "overlaps the nodes' own addresses; move it"),
    ),
  );
  const hostnames = new Set<string>();
  let first: Config | undefined;

  return (config) => {
    const reference = (first ??= config);
    const differs = (path: string) => !isDeepStrictEqual(setting(config, path), setting(reference, path));
    const hostname = hostnameOf(config)?.split('.')[0]?.toLowerCase();
    const isTaken = hostname !== undefined && hostnames.has(hostname);
    if (hostname !== undefined) hostnames.add(hostname);
    const hostnamePath = config.has('HostnameConfig') ? 'HostnameConfig.hostname' : 'machine.network.hostname';
    return [
      ...overlaps.flatMap((check) => check(config)),
      ...SAME_EVERYWHERE.flatMap((path) =>
        findingIf(differs(path), path, 'differs between nodes; set it in the patches for all'),
      ),
      ...findingIf(isTaken, hostnamePath, "gives two nodes the same name; set it in one node's own patches"),
      ...findingIf(
        spansZones && !usesKubeSpan(config),
        'machine.network.kubespan.enabled',
        'must be true, as nothing else joins the zones',
        {
          related: 'KubeSpanConfig.enabled',
        },
      ),
    ];
  };
}
