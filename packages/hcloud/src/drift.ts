// Pure: how a live resource differs from the desired one, as the writes that mend it.
import type { Fix as CloudFix, Named, ServerSpec } from '@taloskit/cloud-kit';
import type { FieldChange, Impact, Labels } from '@taloskit/core';
import { encodeRecord, isRecordLabel, type ClusterRecord } from '@taloskit/engine';
import { differenceBy } from 'es-toolkit/array/differenceBy';
import { MADE_FROM, SUCCEEDS, type DesiredFirewall, type DesiredNetwork } from './desired.js';
import type { Address, Firewall, LiveServer, Network, Resource, Route, Rule } from './wire.js';

/** One write, and how a plan shows it. */
export type Fix = Update | Command;

interface Update extends CloudFix {
  readonly update: { readonly name?: string; readonly labels?: Labels; readonly auto_delete?: boolean };
}

interface Command extends CloudFix {
  readonly command: string;
  readonly body?: object;
  /** The path of the resource that takes the action, if that is another. */
  readonly on?: string;
}

export function action(command: string, body: object | undefined, field: FieldChange): Command {
  return { command, body, fields: [field] };
}

/** Hetzner replaces the whole set, so others' labels are written back. `isStale` picks those to drop unless wanted. */
export function labelFixes(live: Resource, wanted: Labels, isStale: (key: string) => boolean = () => false): Update[] {
  const labels = { ...Object.fromEntries(Object.entries(live.labels).filter(([key]) => !isStale(key))), ...wanted };
  const fields = Object.keys({ ...live.labels, ...labels })
    .filter((key) => live.labels[key] !== labels[key])
    .map((key) => ({ path: `labels.${key}`, from: live.labels[key], to: labels[key] }));
  return fields.length > 0 ? [{ update: { labels }, fields }] : [];
}

/** One write, so that a successor is never half of the server that it becomes. */
export function identityFixes({ name, labels }: Named, live: Resource): Fix[] {
  const [relabelling] = labelFixes(live, labels, (key) => key === SUCCEEDS || key === MADE_FROM);
  if (live.name === name) return relabelling ? [relabelling] : [];
  const fields = [...(relabelling?.fields ?? []), { path: 'name', from: live.name, to: name }];
  return [{ update: { ...relabelling?.update, name }, fields }];
}

/** Marks fixes as not known to be harmless. */
export function disturbing(fixes: readonly Fix[], ...impact: Impact[]): Fix[] {
  return fixes.map((fix) => ({ ...fix, impact }));
}

/** A record that exists is left to `writeRecord`. Further routes, such as a cloud controller's, are not drift. */
export function networkFixes(desired: DesiredNetwork, live: Network, record: ClusterRecord): Fix[] {
  const hasRecord = Object.keys(live.labels).some(isRecordLabel);
  return [
    ...identityFixes({ ...desired, labels: { ...desired.labels, ...(!hasRecord && encodeRecord(record)) } }, live),
    ...routeFixes(desired.route, live),
  ];
}

function routeFixes(route: Route, live: Network): Fix[] {
  const gateway = live.routes.find(({ destination }) => destination === route.destination)?.gateway;
  if (gateway === route.gateway) return [];
  const path = `routes.${route.destination}`;
  const addition = action('add_route', route, { path, to: route.gateway });
  if (gateway === undefined) return [addition];
  // The other gateway may be carrying the zone's traffic.
  return disturbing([action('delete_route', { ...route, gateway }, { path, from: gateway }), addition], 'outage');
}

export function addressFixes(desired: Named, live: Address): Fix[] {
  const keep = { update: { auto_delete: false }, fields: [{ path: 'autoDelete', from: 'true', to: 'false' }] };
  return [...identityFixes(desired, live), ...(live.auto_delete ? [keep] : [])];
}

export function firewallFixes(desired: DesiredFirewall, live: Firewall, router: LiveServer | undefined): Fix[] {
  const setRules = (from: readonly Rule[], rules: readonly Rule[]) =>
    describeRules(from) === describeRules(rules)
      ? []
      : [action('set_rules', { rules }, { path: 'rules', from: describeRules(from), to: describeRules(rules) })];
  const both = [...live.rules, ...differenceBy(desired.rules, live.rules, (rule) => describeRules([rule]))];
  return [
    ...identityFixes(desired, live),
    ...setRules(live.rules, both),
    ...(router?.public_net.ipv4 ? coverFixes(live, router) : []),
    // Someone may rely on a rule that they added.
    ...disturbing(setRules(both, desired.rules)),
  ];
}

function coverFixes({ id, applied_to }: Firewall, router: LiveServer): Fix[] {
  if (applied_to.some((it) => it.server?.id === router.id)) return [];
  const body = { apply_to: [{ type: 'server', server: { id: router.id } }] };
  return [{ ...action('apply_to_resources', body, { path: 'appliedTo', to: router.name }), on: `/firewalls/${id}` }];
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

/** `network`, and a router's public `address` and `firewall`, are absent in a plan that has yet to create them. */
export function serverFixes(
  desired: ServerSpec,
  live: LiveServer,
  { network, address, firewall }: { network?: Network; address?: Address; firewall?: Firewall },
): Fix[] {
  const fixes = identityFixes(desired, live);
  if (desired.role === 'router' && !live.public_net.ipv4 && live.status === 'off') {
    const body = { assignee_type: 'server', assignee_id: live.id };
    const assign = action('assign', body, { path: 'publicAddress', to: address?.ip ?? 'a new one' });
    fixes.push({ ...assign, on: `/primary_ips/${address?.id ?? ''}` });
    // Hetzner takes a firewall only for a server with a public address.
    if (firewall) fixes.push(...coverFixes(firewall, live));
  }
  if (!live.private_net.some((it) => it.network === network?.id)) fixes.push(attachFix(network, desired.address));
  return [...fixes, ...startFixes(live)];
}
