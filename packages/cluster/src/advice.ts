import { isIP } from 'node:net';
import { apiEndpoints, groupBy, type ClusterConfigs } from '@taloskit/core';
import { SCHEDULING_PATCH, describeConfig } from '@taloskit/talos-config';
import type { Definition } from './definition.js';

/** Layouts that work, but survive less than they seem to. */
export function fragilities(configs: ClusterConfigs): string[] {
  const { pools, platforms, endpoint } = configs;
  const controlPlanes = pools.flatMap(({ nodes }) => nodes.filter(({ role }) => role === 'control-plane'));
  const { length: count } = controlPlanes;
  const byZone = groupBy(controlPlanes, ({ zone }) => zone);
  const notices: string[] = [];
  if (!runsPods(configs)) {
    notices.push(`No node takes ordinary pods. Add a worker without taints, or ${SCHEDULING_PATCH}.`);
  }
  if (count === 1)
    notices.push(
      'With one control plane, every reboot is an outage and a lost disk needs a restore. Three survive both.',
    );
  if (count % 2 === 0) {
    const limit = count === 2 ? ', and neither can reboot or upgrade' : '';
    notices.push(`${count} control planes survive no more failures than ${count - 1}${limit}. Use an odd number.`);
  }
  for (const [zone, nodes] of count > 1 && pools.length > 1 ? byZone : []) {
    if (platforms[zone]?.router === undefined || count - nodes.length > count / 2) continue;
    notices.push(
      `etcd's quorum depends on the router of ${zone}: without it the other zones lose the API. Spread control planes over three zones.`,
    );
  }
  if (byZone.size > 1 && apiEndpoints(pools, platforms).includes(endpoint)) {
    notices.push(
      "The endpoint is one zone's address, so that zone can never be removed. A DNS name as `endpoint`, set at creation, covers every zone.",
    );
  }
  return notices;
}

function runsPods({ pools, nodes: configs }: ClusterConfigs): boolean {
  const untainted = pools.flatMap(({ nodes }) =>
    nodes.filter(({ taints }) => taints.every(({ effect }) => effect === 'PreferNoSchedule')),
  );
  return (
    untainted.some(({ role }) => role === 'worker') ||
    untainted.some(({ name }) => describeConfig(configs[name]?.reveal() ?? '').takesPods)
  );
}

/** The records that the user must create, once their addresses are known. */
export function dnsNotice({ drivers, dormant }: Definition, { endpoint, pools, platforms }: ClusterConfigs): string[] {
  if (isIP(endpoint)) return [];
  const services = [...drivers, ...dormant].flatMap(({ dns }) => dns?.name ?? []);
  const fact = `${endpoint} is not in ${services.join(' or ') || 'a DNS service that taloskit can write to'}`;
  if (!Object.values(platforms).every(({ reserved }) => reserved)) {
    return [`${fact}. The records to create are printed as soon as the addresses are reserved.`];
  }
  const records = apiEndpoints(pools, platforms).map((address) => `\n  ${endpoint}. 300 IN A ${address}`);
  return [`${fact}, so keep these records yourself; nodes need them to join:${records.join('')}`];
}
