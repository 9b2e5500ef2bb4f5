import { PORTS, STAND_IN_ADDRESS, Secret, apiEndpoints, formatHostPort, problemsError } from '@taloskit/core';
import { checkOptions, throwProblems, topologyProblems, wireguardPort } from '@taloskit/core';
import type { ClusterConfigs, Machine, NetworkZone, NodePool, Patch, Platforms, Problem } from '@taloskit/core';
import type { OptionKeys, ZonePlatform } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { clusterChecker } from '../checks/cluster.js';
import { firewallChecker } from '../checks/firewall.js';
import { privateServerFindings } from '../checks/private-servers.js';
import { skewChecker } from '../checks/versions.js';
import { documentOf, type Config, type ConfigDocument } from '../documents/config.js';
import { writeConfig } from '../documents/write.js';
import { fixedDigest } from '../live/fixed-settings.js';
import { secretsFingerprint } from '../secrets/index.js';
import { RENDER_KEYS } from './option-keys.js';
import { Renderer, newerFormsIn, parseEndpoint, withSettings, type RenderOptions } from './renderer.js';
import { schedulingSettings, withoutRoleTaint } from './scheduling.js';
import { certificateSettings, hostnameSetting, issuerSetting, labelSettings, siteSettings } from './settings.js';
import { topologyLabeller } from './topology-labels.js';

export interface TalosConfigOptions extends RenderOptions {
  readonly pools: readonly NodePool[];
  readonly platforms: Platforms;
  /** The DNS name or address of the Kubernetes API. Default: that of the lowest zone with control planes. */
  readonly endpoint?: string;
  /** Applied after our settings, and before each pool's and node's own. */
  readonly patches?: {
    readonly all?: readonly Patch[];
    readonly controlPlanes?: readonly Patch[];
    readonly workers?: readonly Patch[];
  };
}

const TALOS_CONFIG_KEYS: OptionKeys<TalosConfigOptions> = {
  ...RENDER_KEYS,
  pools: true,
  platforms: true,
  endpoint: true,
  patches: { all: true, controlPlanes: true, workers: true },
};

const STAND_IN_MARK = `# Not for use on a node: ${STAND_IN_ADDRESS} is a stand-in for addresses that are not reserved yet.\n`;

/** A checked machine config for every node. The same inputs give the same bytes. */
export function talosConfig(options: TalosConfigOptions): ClusterConfigs {
  checkOptions('talosConfig', options, TALOS_CONFIG_KEYS);
  const { pools, platforms } = options;
  const live = Object.values(platforms).find((platform) => platform.cluster)?.cluster;
  const endpoint = options.endpoint ?? live?.endpoint ?? apiEndpoints(pools, platforms)[0];
  const cluster = pools[0]?.cluster;
  if (cluster === undefined || endpoint === undefined) {
    const message = 'have no control plane that can be reached from outside; add one, or give an endpoint';
    throw problemsError('The cluster', [
      ...pools.flatMap((pool) => platformProblems(pool, platforms)),
      { path: 'pools', message },
    ]);
  }
  throwProblems('The cluster', [
    ...topologyProblems(pools),
    ...pools.flatMap((pool) => platformProblems(pool, platforms)),
  ]);

  const talos = { ...options.talos, contract: options.talos.contract ?? live?.contract };
  const kubernetes = { version: live?.kubernetesVersion ?? options.kubernetes.version };
  const renderer = new Renderer({ ...options, cluster, endpoint, talos, kubernetes });
  const [all = [], controlPlanes = [], workers = []] = (['all', 'controlPlanes', 'workers'] as const).map((scope) =>
    renderer.load(options.patches?.[scope] ?? [], (index) => `patches.${scope}[${index}]`),
  );
  const labelled = topologyLabeller(platforms);
  const nodes = pools.flatMap(({ zone, nodes }) =>
    nodes.map((node) => {
      const own = renderer.load(node.patches.reveal(), (index) => `patch ${index + 1} of ${node.name}`);
      const patches = [...all, ...(node.role === 'worker' ? workers : controlPlanes), ...own];
      return { node: labelled(node, zone), zone, platform: platforms[zone.name] as ZonePlatform, patches };
    }),
  );
  renderer.throwIfFaulty();
  for (const platform of Object.values(platforms))
    renderer.report(privateServerFindings(platform, renderer.talosVersion));

  const { contract, kubernetesVersion } = renderer.base;
  const { host, url } = renderer.base.endpoint;
  const issuer = parseEndpoint(live?.firstEndpoint ?? host)?.url ?? url;
  const isLoneControlPlane = nodes.filter(({ node }) => node.role === 'control-plane').length === 1;
  const poolStart = poolStarts(renderer);
  const checkInCluster = clusterChecker(pools);
  const checkFirewall = firewallChecker(pools, platforms);

  const rendered = nodes.map(({ node, zone, platform, patches }) => {
    const { role } = node;
    const hosts = outsideNames(node, platform, host);
    // Whether there are workers does not count, so that adding the first changes no other node.
    const runsWorkloads = isLoneControlPlane && role === 'control-plane' && !platform.router;
    const settled = withSettings(poolStart(node, zone, platform, newerFormsIn(patches)), [
      ...certificateSettings(renderer.baseOf(role), host, hosts),
      hostnameSetting(contract, node.name),
      announcement(node, platform),
      ...(role === 'control-plane' && issuer !== url ? [issuerSetting(contract, issuer)] : []),
      ...(runsWorkloads ? schedulingSettings(contract) : []),
    ]);
    const start = runsWorkloads ? withoutRoleTaint(settled, node.taints, patches) : settled;
    const config = renderer.render({ start, patches, metadataReachableByPods: platform.metadataReachableByPods });
    // Nodes are compared with the first, whose patches may be the ones at fault.
    renderer.report(checkInCluster(config), [...(nodes[0]?.patches ?? []), ...patches]);
    renderer.report(checkFirewall(config, node), patches);
    const hasStandIn = [host, platform.router, ...hosts].includes(STAND_IN_ADDRESS);
    return { node, patches, start, config, text: new Secret((hasStandIn ? STAND_IN_MARK : '') + writeConfig(config)) };
  });
  const controlPlane = rendered.find(({ node }) => node.role === 'control-plane');
  // What new nodes boot with before an upgrade mixes the old version with the new one's pins, and is soon replaced.
  if (live?.kubernetesVersion === undefined) {
    const checkSkew = skewChecker(
      rendered.map(({ config }) => config),
      kubernetesVersion,
    );
    for (const { config, start, patches } of rendered) {
      renderer.report(checkSkew(config, start), [...(controlPlane?.patches ?? []), ...patches]);
    }
  }
  renderer.throwIfFaulty();

  return {
    cluster,
    endpoint: host,
    contract: `1.${contract}`,
    talosVersion: renderer.talosVersion,
    kubernetesVersion,
    fingerprint: secretsFingerprint(options.secrets),
    ...(controlPlane && { fixedDigest: fixedDigest(controlPlane.config, url) }),
    pools,
    platforms,
    nodes: Object.fromEntries(rendered.map(({ node, text }) => [node.name, text])),
    notices: renderer.notices,
  };
}

/** Nodes with the same settings start from the very same objects, which are then merged, checked and written once. */
function poolStarts(renderer: Renderer) {
  const known = new Map<string, Config>();
  const extend = (config: Config, key: unknown[], settings: () => ConfigDocument[]) => {
    const id = JSON.stringify(key);
    const extended = known.get(id) ?? withSettings(config, settings());
    known.set(id, extended);
    return extended;
  };
  return ({ role, labels, taints }: Machine, zone: NetworkZone, platform: ZonePlatform, forms: string[]): Config => {
    const site = { layout: zone.layout, subnet: zone.cidr, platform, kubeSpan: { endpoints: [zone.cidr] } };
    const base = renderer.baseOf(role);
    const ofZone = extend(base.config, [role, zone.name, forms], () => siteSettings(base, site, forms));
    return extend(ofZone, [role, zone.name, forms, labels, taints], () => labelSettings(base, labels, taints));
  };
}

function platformProblems({ zone, nodes }: NodePool, platforms: Platforms): Problem[] {
  const [path, platform] = [`platforms.${zone.name}`, platforms[zone.name]];
  if (!platform) return [{ path, message: "is missing; pass on what each cloud's reserve step returns" }];
  return nodes
    .filter(({ name }) => !platform.router && !platform.publicAddresses?.[name])
    .map(({ name }) => ({ path, message: `has neither a router nor a public address for ${name}; reserve again` }));
}

/** Only what can lead to this node, so that other nodes and zones come and go without changing its config. */
function outsideNames(
  { name, role }: Machine,
  { router, endpoint, publicAddresses }: ZonePlatform,
  cluster: string,
): string[] {
  const shared = role === 'control-plane' ? [cluster, router && endpoint] : [];
  return uniq([...shared, publicAddresses?.[name]].filter((host): host is string => Boolean(host)));
}

function announcement({ name, address }: Machine, { router, publicAddresses }: ZonePlatform): ConfigDocument {
  const target = router
    ? { host: router, port: wireguardPort(address) }
    : { host: publicAddresses?.[name] ?? '', port: PORTS.wireguard };
  return documentOf('KubeSpanEndpointsConfig', { extraAnnouncedEndpoints: [formatHostPort(target)] });
}
