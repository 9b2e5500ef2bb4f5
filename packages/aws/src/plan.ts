import { isNode, problemUnless, type CloudState, type Resources } from '@taloskit/cloud-kit';
import { Secret, throwProblems } from '@taloskit/core';
import type { CallOptions, ClusterConfigs, Problem, TalosImage } from '@taloskit/core';
import { encodeRecord, type ClusterRecord } from '@taloskit/engine';
import { EMPTY_SCHEMATIC_ID, schematicFor, schematicId } from '@taloskit/image-factory';
import { balancerRecipes } from './balancer.js';
import { RULES_PER_GROUP, clusterPeers, groupRules, type GroupRules } from './firewall-rules.js';
import { wantedProfiles } from './instance-profile.js';
import { networkRecipes } from './network.js';
import type { Account, Preflight } from './preflight.js';
import { refIn, type Site } from './recipe.js';
import type { Resource } from './resources.js';
import { groupRecipe } from './security-groups.js';
import { hasOwnInterface, interfaceRecipe, serverRecipe, typeOf } from './servers.js';
import { userDataOf } from './user-data.js';
import { explainShortage, wanted } from './wanted.js';
import type { Zone } from './zone.js';

/** AWS allows 50 tags on a VPC, and five are the VPC's own. */
const MOST_RECORD_TAGS = 45;

interface Input extends Account {
  readonly facts: Preflight;
  readonly configs: ClusterConfigs;
  readonly record: ClusterRecord;
}

export function wantedResources({ networks }: CloudState<Zone, Resource>, input: Input): Resources<Resource> {
  const peers = clusterPeers(input.configs.platforms);
  const plans = networks.map((site) => planSite(site, groupRules(site, peers), input));
  const fitsRecord = networks.length === 0 || Object.keys(encodeRecord(input.record)).length <= MOST_RECORD_TAGS;
  throwProblems('The plan for AWS', [
    ...input.facts.problems,
    ...plans.flatMap(({ problems }) => problems),
    ...problemUnless(fitsRecord, 'regions', "are more than a VPC's 50 tags can record; use fewer, with more zones"),
  ]);
  return { wanted: plans.flatMap((plan) => plan.wanted), notices: plans.flatMap(({ notices }) => notices) };
}

function planSite(site: Site, groups: readonly GroupRules[], { facts, configs, record, regionAt, talos }: Input) {
  const region = regionAt(site.home.location);
  const availabilityZone = facts.availabilityZones.get(site.name) ?? '';
  const problems = quotaProblems(site, groups);
  const infrastructure = [
    ...networkRecipes(site, record, availabilityZone),
    ...groups.map((group) => groupRecipe(site, group)),
    ...site.servers.filter((spec) => hasOwnInterface(site, spec)).map((spec) => interfaceRecipe(site, spec)),
    ...balancerRecipes(site),
  ].map((recipe) => wanted(region, site, recipe));

  const servers = site.servers.map((spec): (typeof infrastructure)[number] => {
    const image = facts.images.get(spec.name);
    const userData = image && userDataOf(site, spec, configs);
    if (userData && !(userData instanceof Secret)) problems.push(userData);
    const launch = image && userData instanceof Secret ? { ...image, userData } : undefined;
    const server = wanted(region, site, serverRecipe(site, spec, launch));
    const type = server.live?.server?.type ?? typeOf(spec);
    const explain = (options: CallOptions) => explainShortage(region, type, availabilityZone, options);
    return {
      ...server,
      create: async (options) => server.create?.(options).catch(explain(options)),
      update: async (live, diff, options) => server.update?.(live, diff, options).catch(explain(options)),
    };
  });
  const launchesNodes = site.servers.some((spec) => isNode(spec) && facts.images.has(spec.name));
  const notices = zoneNotices(site.home, { groups, talos, launchesNodes });
  return { wanted: [...infrastructure, ...servers, ...wantedProfiles(region, site)], problems, notices };
}

function quotaProblems(site: Site, groups: readonly GroupRules[]): Problem[] {
  return groups
    .filter(({ rules }) => rules.length > RULES_PER_GROUP)
    .map(({ role, rules }) => ({
      path: `${site.name}.allowedSources`,
      message:
        `and the cluster's own addresses need ${rules.length} rules in security group ${refIn(site, 'security group', role).name}, ` +
        `where ${RULES_PER_GROUP} fit; list fewer and wider ranges, or use private zones, which have one address each`,
    }));
}

function zoneNotices(
  zone: Zone,
  { groups, talos, launchesNodes }: { groups: readonly GroupRules[]; talos: TalosImage; launchesNodes: boolean },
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
