import { LABELS, encodeRecord, serverOperation, throwProblems } from '@taloskit/core';
import type { CallOptions, ClusterConfigs, ClusterRecord, DriverPlan, Problem, Step, TalosImage } from '@taloskit/core';
import { EMPTY_SCHEMATIC_ID, schematicFor, schematicId } from '@taloskit/image-factory';
import { wantedAddresses } from './addresses.js';
import { wantedBalancer } from './balancer.js';
import { isOutOfCapacity } from './errors.js';
import { RULES_PER_GROUP, clusterPeers, zoneRules, type GroupRules } from './firewall-rules.js';
import { profileSteps } from './instance-profile.js';
import { wantedNetwork } from './network.js';
import { preflight, refuseFixedChanges, type Preflight } from './preflight.js';
import { isEnding, isNode, keyOf } from './resources.js';
import { wantedGroup } from './security-groups.js';
import { hasOwnInterface, runsTalos, serverSpecs, wantedInterface, wantedServer } from './servers.js';
import { ZoneSteps, capacityError, type Site } from './steps.js';
import { planTeardown, removalSteps } from './teardown.js';
import type { Wanted } from './wanted.js';
import { nameIn, type Zone } from './zone.js';

/** AWS allows 50 tags on a VPC, and five are the VPC's own. */
const MOST_RECORD_TAGS = 45;

export interface SpecSite extends Site {
  readonly zone: Zone;
}

interface Input {
  readonly sites: readonly SpecSite[];
  /** Zones that the spec no longer has. */
  readonly dropped: readonly Site[];
  readonly talos: TalosImage;
  readonly configs: ClusterConfigs;
  readonly record: ClusterRecord;
}

export async function planZones(
  { sites, dropped, talos, configs, record }: Input,
  options: CallOptions,
): Promise<DriverPlan> {
  for (const { zone, live } of sites) refuseFixedChanges(zone, live);
  const peers = clusterPeers(configs.platforms);
  const checked = await Promise.all(
    sites.map(async (site) => ({
      site,
      groups: zoneRules(site.zone, peers),
      facts: await preflight({ ...site, configs, talosVersion: talos.version }, options),
    })),
  );
  const problems = checked.flatMap(({ site, groups, facts }) => [
    ...facts.problems,
    ...quotaProblems(site.zone, groups),
  ]);
  if (sites.length > 0 && Object.keys(encodeRecord(record)).length > MOST_RECORD_TAGS) {
    problems.push({ path: 'regions', message: "are more than a VPC's 50 tags can record; use fewer, with more zones" });
  }
  throwProblems('The plan for AWS', problems);

  const plans = checked.map(({ site, ...rest }) => planZone(site, { ...rest, record, talos }));
  const teardown = await planTeardown(dropped, { sparesNodes: true }, options);
  return {
    steps: plans.flatMap(({ steps }) => steps),
    operations: [
      ...plans.flatMap(({ operations }) => operations),
      ...dropped.flatMap((site) => deletions(site, new Set())),
    ],
    cleanup: [...plans.flatMap(({ cleanup }) => cleanup), ...teardown.steps],
    notices: [...plans.flatMap(({ notices }) => notices), ...teardown.leftovers],
  };
}

interface ZoneInput {
  readonly groups: readonly GroupRules[];
  readonly facts: Preflight;
  readonly record: ClusterRecord;
  readonly talos: TalosImage;
}

/** Pure: only its steps act. */
export function planZone(site: SpecSite, { groups, facts, record, talos }: ZoneInput): DriverPlan {
  const { zone, live, catalogue } = site;
  const { availabilityZone, launches } = facts;
  const builder = new ZoneSteps(site);
  const { ids } = builder;
  const specs = serverSpecs(zone);
  const infrastructure: Wanted[] = [
    ...wantedNetwork(zone, { ids, record, availabilityZone }),
    ...groups.map((group) => wantedGroup(zone, group, ids)),
    ...specs.filter((spec) => hasOwnInterface(zone, spec)).map((spec) => wantedInterface(zone, spec, { ids, live })),
    ...wantedBalancer(zone, ids),
  ];
  const staying = specs.filter(({ name }) => !(LABELS.retiring in (live.find('server', name)?.tags ?? {})));
  const serverSteps = staying.flatMap((spec) =>
    builder.ensure(wantedServer(zone, spec, { ids, launch: launches.get(spec.name) })).map((step): Step => {
      const run = (options: CallOptions) =>
        step.run(options).catch(async (error: unknown) => {
          const type = live.find('server', spec.name)?.details.InstanceType ?? spec.type;
          throw isOutOfCapacity(error)
            ? await capacityError(error, { catalogue, type, availabilityZone }, options)
            : error;
        });
      return { ...step, run };
    }),
  );

  const kept = new Set(
    [...infrastructure, ...wantedAddresses(zone)].map(keyOf).concat(specs.map(({ name }) => `server/${name}`)),
  );
  const strays = live.all.filter((item) =>
    live.isChosen(item) ? !kept.has(keyOf(item)) && !isNode(item) : !isEnding(item),
  );
  return {
    steps: [
      ...infrastructure.flatMap((wanted) => builder.ensure(wanted)),
      ...serverSteps,
      ...profileSteps(site, staying.filter(runsTalos)),
    ],
    operations: [...facts.operations, ...deletions(site, kept)],
    cleanup: removalSteps(site, { resources: strays, first: infrastructure.flatMap((wanted) => builder.tidy(wanted)) }),
    notices: zoneNotices(zone, {
      groups,
      talos,
      launchesNodes: zone.pool.nodes.some(({ name }) => launches.has(name)),
    }),
  };
}

function deletions({ live }: Site, kept: ReadonlySet<string>) {
  return live
    .chosen('server')
    .filter((item) => isNode(item) && !kept.has(keyOf(item)))
    .flatMap((item) => serverOperation(live.server(item), undefined) ?? []);
}

function quotaProblems(zone: Zone, groups: readonly GroupRules[]): Problem[] {
  return groups
    .filter(({ rules }) => rules.length > RULES_PER_GROUP)
    .map(({ role, rules }) => ({
      path: `${zone.name}.allowedSources`,
      message:
        `and the cluster's own addresses need ${rules.length} rules in security group ${nameIn(zone, role)}, ` +
        `where ${RULES_PER_GROUP} fit; list fewer and wider ranges, or use private zones, which have one address each`,
    }));
}

function zoneNotices(
  zone: Zone,
  { groups, talos, launchesNodes }: Pick<ZoneInput, 'groups' | 'talos'> & { launchesNodes: boolean },
): string[] {
  const notices: string[] = [];
  if (launchesNodes && zone.image === undefined && schematicId(schematicFor(talos)) !== EMPTY_SCHEMATIC_ID) {
    notices.push(
      `The official Talos AMI has no extensions or kernel arguments: new nodes in ${zone.name} get them by an ` +
        'upgrade and a reboot once the cluster is up, which --infra-only leaves for a later apply.',
    );
  }
  if (groups.some(({ widened }) => widened)) {
    notices.push(
      `Exact rules for the cluster's addresses do not fit a security group of ${zone.name}, so wider ones are used: ` +
        'WireGuard may be open to anywhere, and trustd to allowedSources.',
    );
  }
  return notices;
}
