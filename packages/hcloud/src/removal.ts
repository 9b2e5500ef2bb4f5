// Deletes resources in the order that Hetzner needs but does not enforce.
import { groupBy, inStages, type Step } from '@taloskit/core';
import { isNode } from './desired.js';
import { releaseFixes } from './drift.js';
import { BUILDER_ROLE } from './image-builder.js';
import { OBSERVED_KINDS, roleOf, serversOf, zoneOf, type Owned, type State } from './live.js';
import type { Project } from './project.js';
import { deletion } from './steps.js';
import type { Firewall, LiveServer, Resource } from './wire.js';

/** Deleting a network succeeds with members attached, and it holds the record, so it goes last. */
export function removalStages(project: Project, owned: Owned): [Step[], Step[], Step[]] {
  const server = (live: LiveServer) =>
    deletion(project, 'servers', live, isNode(roleOf(live)) ? { impact: ['data-loss'] } : {});
  return [
    [...owned.servers.map(server), ...owned.load_balancers.map((live) => deletion(project, 'load_balancers', live))],
    [
      ...owned.firewalls.map((live) => firewallDeletion(project, live)),
      ...owned.primary_ips.map((live) => deletion(project, 'primary_ips', live)),
      ...owned.placement_groups.map((live) => deletion(project, 'placement_groups', live)),
    ],
    owned.networks.map((live) => deletion(project, 'networks', live)),
  ];
}

function firewallDeletion(project: Project, firewall: Firewall): Step {
  const step = deletion(project, 'firewalls', firewall);
  return {
    ...step,
    async run(options) {
      const live = await project.settled('firewalls', firewall, options);
      // If releasing fails, as it can for a server that has just gone, the deletion says whether that matters.
      if (live) await project.converge('firewalls', live, releaseFixes, options).catch(() => undefined);
      await step.run(options);
    },
  };
}

/** What the spec no longer has, other than nodes. Each zone goes at its own pace, after the unwanted `keys`. */
export function cleanupSteps(project: Project, state: State, keys: readonly Resource[] = []): Step[] {
  const wanted = new Set<Resource | undefined>(
    state.zones.flatMap((zone) => [
      ...[zone.network, zone.firewall, zone.routerAddress, zone.balancerAddress, zone.placementGroup, zone.balancer],
      ...zone.servers.map(({ live }) => live),
    ]),
  );
  const servers = serversOf(state);
  const isHelper = ({ id }: Resource) => servers.has(id) && !isNode(servers.get(id)?.role);
  const dropped = OBSERVED_KINDS.flatMap((kind) =>
    state.owned[kind]
      .filter((live) => !wanted.has(live) && zoneOf(live) !== undefined && (kind !== 'servers' || isHelper(live)))
      .map((live) => ({ kind, live })),
  );
  const zoneSteps = [...groupBy(dropped, ({ live }) => zoneOf(live)).values()].flatMap((entries) => {
    const lists = OBSERVED_KINDS.map((kind) => [kind, entries.flatMap((it) => (it.kind === kind ? [it.live] : []))]);
    return inStages(removalStages(project, Object.fromEntries(lists) as Owned));
  });
  return inStages([keys.filter((key) => !isBuilder(key)).map((key) => deletion(project, 'ssh_keys', key)), zoneSteps]);
}

/** Removes what an interrupted snapshot build left. A snapshot that is still being taken is finished first. */
export function sweepSteps(project: Project, servers: readonly LiveServer[], keys: readonly Resource[]): Step[] {
  const summary = 'left by an interrupted snapshot build';
  const serverSteps = servers.filter(isBuilder).map((live): Step => {
    const step = deletion(project, 'servers', live, { summary });
    return { ...step, run: (options) => project.settled('servers', live, options).then(() => step.run(options)) };
  });
  const keySteps = keys.filter(isBuilder).map((live) => deletion(project, 'ssh_keys', live, { summary }));
  return inStages([keySteps, serverSteps]);
}

export function isBuilder(resource: Resource): boolean {
  return roleOf(resource) === BUILDER_ROLE;
}
