// Pure: how a live resource differs from the desired one, as the writes that mend it.
import { isRetiring, type Fix as CloudFix, type Named, type ServerSpec } from '@taloskit/cloud-kit';
import type { FieldChange, Labels } from '@taloskit/core';
import { encodeRecord, isRecordLabel, type ClusterRecord } from '@taloskit/engine';
import { ROUTER_RULES, type DesiredNetwork } from './desired.js';
import type { Address, Firewall, LiveServer, Network, Resource, Rule } from './wire.js';

/** One write, and how a plan shows it. */
export type Fix = CloudFix &
  (
    | { readonly update: { readonly name?: string; readonly labels?: Labels; readonly auto_delete?: boolean } }
    /** `on` is the path of the resource that takes the action, if that is another. */
    | { readonly command: string; readonly body?: object; readonly on?: string }
  );

export function action(command: string, body: object | undefined, field: FieldChange): Fix {
  return { command, body, fields: [field] };
}

/** Hetzner replaces the whole set, so others' labels are written back. `isStale` picks those to drop unless wanted. */
export function labelFixes(live: Resource, wanted: Labels, isStale: (key: string) => boolean = () => false): Fix[] {
  const labels = { ...Object.fromEntries(Object.entries(live.labels).filter(([key]) => !isStale(key))), ...wanted };
  const fields = Object.keys({ ...live.labels, ...labels })
    .filter((key) => live.labels[key] !== labels[key])
    .map((key) => ({ path: `labels.${key}`, from: live.labels[key], to: labels[key] }));
  return fields.length > 0 ? [{ update: { labels }, fields }] : [];
}

export function identityFixes({ name, labels }: Named, live: Resource): Fix[] {
  const renaming = { update: { name }, fields: [{ path: 'name', from: live.name, to: name }] };
  return [...labelFixes(live, labels), ...(live.name === name ? [] : [renaming])];
}

export function subnet(range: string, networkZone: string): object {
  return { type: 'cloud', ip_range: range, network_zone: networkZone };
}

/** A record that exists is left to `writeRecord`. Further routes, such as a cloud controller's, are not drift. */
export function networkFixes(
  desired: DesiredNetwork,
  live: Network,
  { record, networkZone }: { record: ClusterRecord; networkZone: string },
): Fix[] {
  const hasRecord = Object.keys(live.labels).some(isRecordLabel);
  const { route } = desired;
  const current = live.routes.find(({ destination }) => destination === route.destination);
  const path = `routes.${route.destination}`;
  return [
    ...identityFixes({ ...desired, labels: { ...desired.labels, ...(!hasRecord && encodeRecord(record)) } }, live),
    ...missingSubnets(desired, live).map((range) =>
      action('add_subnet', subnet(range, networkZone), { path: 'subnets', to: range }),
    ),
    ...(current && current.gateway !== route.gateway
      ? [action('delete_route', { ...route, gateway: current.gateway }, { path, from: current.gateway })]
      : []),
    ...(current?.gateway === route.gateway ? [] : [action('add_route', route, { path, to: route.gateway })]),
  ];
}

export function missingSubnets({ subnets }: DesiredNetwork, live: Network | undefined): string[] {
  return subnets.filter((range) => !live?.subnets.some(({ ip_range }) => ip_range === range));
}

export function addressFixes(desired: Named, live: Address): Fix[] {
  const keep = { update: { auto_delete: false }, fields: [{ path: 'autoDelete', from: 'true', to: 'false' }] };
  return [...identityFixes(desired, live), ...(live.auto_delete ? [keep] : [])];
}

export function firewallFixes(desired: Named, live: Firewall, router: LiveServer | undefined): Fix[] {
  const [from, to] = [describeRules(live.rules), describeRules(ROUTER_RULES)];
  const fixes = identityFixes(desired, live);
  if (from !== to) fixes.push(action('set_rules', { rules: ROUTER_RULES }, { path: 'rules', from, to }));
  if (router?.public_net.ipv4 && !live.applied_to.some((it) => it.server?.id === router.id)) {
    const body = { apply_to: [{ type: 'server', server: { id: router.id } }] };
    fixes.push(action('apply_to_resources', body, { path: 'appliedTo', to: router.name }));
  }
  return fixes;
}

function describeRules(rules: readonly Rule[]): string {
  const describe = ({ direction, protocol, port, source_ips }: Rule) =>
    [direction, protocol, port, source_ips.toSorted().join()].filter(Boolean).join(' ');
  return rules.map(describe).sort().join('; ');
}

/** A firewall cannot be deleted while anything uses it. */
export function releaseFixes({ applied_to }: Firewall): Fix[] {
  const users = applied_to.map(({ type, server, label_selector }) =>
    type === 'server' ? { type, server } : { type, label_selector },
  );
  return users.length > 0 ? [{ command: 'remove_from_resources', body: { remove_from: users } }] : [];
}

export function attachFix(network: Network | undefined, ip: string): Fix {
  return action('attach_to_network', { network: network?.id, ip }, { path: 'address', to: ip });
}

export function stopFixes({ status }: LiveServer, command: 'shutdown' | 'poweroff' = 'poweroff'): Fix[] {
  return status === 'off' ? [] : [{ command }];
}

export function startFixes({ status }: LiveServer): Fix[] {
  return status === 'running' ? [] : [action('poweron', undefined, { path: 'status', from: status, to: 'running' })];
}

/** `network` and `address`, a router's public one, are absent in a plan that has yet to create them. */
export function serverFixes(
  desired: ServerSpec,
  live: LiveServer,
  { network, address }: { network?: Network; address?: Address },
): Fix[] {
  if (isRetiring(live)) return [];
  const fixes = identityFixes(desired, live);
  if (desired.role === 'router' && !live.public_net.ipv4 && live.status === 'off') {
    const body = { assignee_type: 'server', assignee_id: live.id };
    const assign = action('assign', body, { path: 'publicAddress', to: address?.ip ?? 'a new one' });
    fixes.push({ ...assign, on: `/primary_ips/${address?.id ?? ''}` });
  }
  if (!live.private_net.some((it) => it.network === network?.id)) fixes.push(attachFix(network, desired.address));
  return [...fixes, ...startFixes(live)];
}
