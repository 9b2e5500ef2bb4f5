// Who can reach whom, worked out from the clouds' and the nodes' settings at the moment of asking.
import type { Attachment, Host, HostSpec } from '../../hosts.js';
import { linkOf } from '../config/links.js';
import { mapAt } from '../data.js';
import type { Discovery } from '../discovery/rosters.js';
import { all, when, type Earliest } from '../steps.js';
import type { Boot } from '../talos/boot.js';
import { matchesFilters, PORTS } from './addresses.js';
import { passesIngress } from './ingress.js';
import type { Ruleset } from './ruleset.js';

/** What decides where a Talos node's packets can go. */
export interface NetworkNode {
  readonly spec: HostSpec;
  readonly platform: HostSpec['platform'] | 'metal';
  readonly boot: Boot | undefined;
  readonly simulation: { readonly discovery: Discovery };
}

export interface Router extends Host {
  /** Set while it forwards. */
  readonly routing: { readonly ruleset: Ruleset; readonly earliest: number } | undefined;
}

const isRouter = (host: Host | undefined): host is Router => host !== undefined && 'routing' in host;

/** A node's way to the internet. */
export interface Egress {
  /** What the other side sees. */
  readonly address: string;
  readonly earliest: number;
  readonly router?: Router;
}

/** For a flow that arrives over the private network, which Hetzner's firewalls never filter. */
function admitsPrivately({ spec }: Pick<Host, 'spec'>, flow: Parameters<HostSpec['admits']>[0]): boolean {
  return spec.platform === 'hcloud' || spec.admits(flow);
}

function privateLink({ spec, platform, boot }: NetworkNode) {
  // On Hetzner a public interface comes first.
  return linkOf(boot?.config, platform === 'hcloud' && spec.publicAddress() ? 'eth1' : 'eth0');
}

/** The node's place in its network, if it is running and has taken its address. */
export function attachmentOf(node: NetworkNode): Attachment | undefined {
  const attachment = node.boot?.steps.done('kernel') ? node.spec.attachment() : undefined;
  if (!attachment) return undefined;
  const link = privateLink(node);
  return link.dhcp || link.addresses.includes(attachment.address) ? attachment : undefined;
}

export function egressOf(node: NetworkNode): Egress | undefined {
  const own = node.spec.publicAddress();
  if (own && node.platform === 'hcloud') return { address: own, earliest: 0 };
  const attachment = attachmentOf(node);
  if (!attachment) return undefined;
  const { dhcp, gateways } = privateLink(node);
  if (!(dhcp && attachment.defaultRouteByDhcp) && !gateways.includes(attachment.gateway)) return undefined;
  if (own) return { address: own, earliest: 0 };

  const router = attachment.natRouter;
  if (!isRouter(router) || !router.routing?.ruleset.allowsEgress(attachment.address)) return undefined;
  const address = router.spec.publicAddress();
  const admitted = admitsPrivately(router, { protocol: 'tcp', port: PORTS.https, source: attachment.address });
  return address && admitted ? { address, earliest: router.routing.earliest, router } : undefined;
}

/** When the two found each other through the discovery service. */
export function discovered(a: NetworkNode, b: NetworkNode): Earliest {
  const same = a.boot?.config?.discoveryId === b.boot?.config?.discoveryId && a.simulation.discovery.listsBoth(a, b);
  return when(same, all(a.boot?.steps.earliest('discovery'), b.boot?.steps.earliest('discovery')));
}

function carriesTunnel({ boot }: NetworkNode, address: string): boolean {
  const config = boot?.config;
  return !!config?.derive(`tunnel ${address}`, () => {
    // Addresses in these ranges are not announced, and strict path filtering drops what comes out of the tunnel.
    const ranges = [...config.texts('cluster.network.podSubnets'), ...config.texts('cluster.network.serviceSubnets')];
    const hidden = ranges.length > 0 && matchesFilters(address, ranges);
    return !hidden && mapAt(config.main, 'machine.sysctls')['net.ipv4.conf.all.rp_filter'] !== '1';
  });
}

function announces({ boot }: NetworkNode, address: string): boolean {
  const config = boot?.config;
  return !!config?.derive(`announces ${address}`, () => matchesFilters(address, config.kubeSpan?.filters ?? []));
}

/** Both peers keep sending handshakes. */
function hearsWireguard({ boot }: NetworkNode, source: string): boolean {
  return passesIngress(boot?.config, { protocol: 'udp', port: PORTS.wireguard, source, tracked: true });
}

function admitsWireguard(node: NetworkNode, source: string): boolean {
  return admitsPrivately(node, { protocol: 'udp', port: PORTS.wireguard, source });
}

/** Whether a handshake from `source` to one of the node's announced endpoints arrives over the internet. */
function answersHandshake(node: NetworkNode, { address }: Attachment, source: Egress): boolean {
  const egress = egressOf(node);
  if (!egress || egress.address === source.address) return false;
  const { router } = egress;
  const flow = { protocol: 'udp', port: PORTS.wireguard, source: source.address } as const;
  if (!(router ? admitsPrivately(node, flow) : node.spec.admits(flow))) return false;
  if (!router && announces(node, egress.address)) return true;
  return (node.boot?.config?.kubeSpan?.announced ?? []).some((endpoint) => {
    const port = Number(endpoint.slice(endpoint.lastIndexOf(':') + 1));
    if (endpoint !== `${egress.address}:${port}`) return false;
    if (!router) return port === PORTS.wireguard;
    return (
      router.routing?.ruleset.mapsWireguard(port, address) &&
      router.spec.admits({ protocol: 'udp', port, source: source.address })
    );
  });
}

/** When a TCP connection from one node to the other's private address became possible. */
export function reaches(from: NetworkNode, to: NetworkNode, port: number): Earliest {
  const [here, there] = [attachmentOf(from), attachmentOf(to)];
  if (!here || !there) return undefined;
  if (from === to) return 0;
  const { discovery } = from.simulation;
  if (discovery.misroutes(from, to, there.address) || discovery.misroutes(to, from, here.address)) return undefined;
  // Peers use the tunnel even within a zone.
  if (peered(from, to) !== undefined) return tunnels(from, to);
  const flow = { protocol: 'tcp', port, source: here.address } as const;
  return when(here.network === there.network && admitsPrivately(to, flow) && passesIngress(to.boot?.config, flow), 0);
}

function peered(a: NetworkNode, b: NetworkNode): Earliest {
  return when(a.boot?.config?.kubeSpan && b.boot?.config?.kubeSpan, discovered(a, b));
}

/** When the tunnel between two peers came up, which is all that their KubeSpan addresses need. */
export function tunnels(from: NetworkNode, to: NetworkNode): Earliest {
  const [here, there, peers] = [attachmentOf(from), attachmentOf(to), peered(from, to)];
  if (!here || !there || peers === undefined) return undefined;
  if (!carriesTunnel(from, here.address) || !carriesTunnel(to, there.address)) return undefined;
  // One side that holds a working endpoint is enough.
  const direct =
    here.network === there.network &&
    hearsWireguard(to, here.address) &&
    hearsWireguard(from, there.address) &&
    ((announces(to, there.address) && admitsWireguard(to, here.address)) ||
      (announces(from, here.address) && admitsWireguard(from, there.address)));
  if (direct) return peers;

  const meshed = all(from.boot?.steps.earliest('mesh'), to.boot?.steps.earliest('mesh'));
  if (meshed === undefined) return undefined;
  const [out, back] = [egressOf(from), egressOf(to)];
  if (!out || !back || !hearsWireguard(to, out.address) || !hearsWireguard(from, back.address)) return undefined;
  return when(answersHandshake(to, there, out) || answersHandshake(from, here, back), meshed);
}
