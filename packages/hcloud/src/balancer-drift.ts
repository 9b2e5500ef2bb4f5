// Pure. Services and targets that we never made, such as a cloud controller's, are not drift.
import { API_PORTS, LABELS } from '@taloskit/cloud-kit';
import { SERVICE_LABEL, zoneSelector, type DesiredBalancer } from './desired.js';
import { action, identityFixes, labelFixes, type Fix } from './drift.js';
import type { Balancer, BalancerType, Network, Service } from './wire.js';

interface Context {
  /** Absent in a plan that has yet to create it. */
  readonly network?: Network;
  readonly type: BalancerType;
}

/** All that can be done while the zone's old nodes still run. */
export function balancerFixes(desired: DesiredBalancer, live: Balancer, { network, type }: Context): Fix[] {
  const droppedPorts = ownPorts(live).filter((port) => !wants(desired, port) && !API_PORTS.includes(port));
  // A port is in the labels before its service exists and until that is gone, so no interruption orphans one.
  const labelled = { ...live, labels: { ...live.labels, ...desired.labels } };
  const attachment = live.private_net[0];
  const isAttached = attachment?.network === network?.id && attachment?.ip === desired.address;
  const attaching = { network: network?.id, ip: desired.address };
  const kept = desired.selectors.filter((selector) =>
    live.targets.some((it) => it.label_selector?.selector === selector && it.use_private_ip),
  );
  const stale = ownSelectors(desired, live).filter((selector) =>
    desired.selectors.includes(selector) ? !kept.includes(selector) : !selectsControlPlanes(selector),
  );
  // Targets that use private addresses do not outlast a change of network.
  const moving = attachment !== undefined && !isAttached;
  return [
    ...identityFixes(desired, live),
    ...dropServices(labelled, droppedPorts),
    ...(isSmaller(type, live) ? [] : typeFixes(live, type)),
    ...(live.public_net.enabled
      ? []
      : [action('enable_public_interface', undefined, { path: 'public', from: 'false', to: 'true' })]),
    ...(moving ? ownSelectors(desired, live) : stale).map(removeTarget),
    ...(moving
      ? [action('detach_from_network', { network: attachment.network }, { path: 'address', from: attachment.ip })]
      : []),
    ...(isAttached ? [] : [action('attach_to_network', attaching, { path: 'address', to: desired.address })]),
    ...desired.selectors.filter((selector) => moving || !kept.includes(selector)).map(addTarget),
    ...desired.services.flatMap((service) => serviceFixes(service, live)),
  ];
}

/** What must wait until the nodes that the spec dropped are gone: the way to control planes, and a smaller type. */
export function balancerCleanup(desired: DesiredBalancer, live: Balancer, type: BalancerType): Fix[] {
  const selectors = ownSelectors(desired, live).filter(selectsControlPlanes);
  return [
    ...selectors.filter((selector) => !desired.selectors.includes(selector)).map(removeTarget),
    ...dropServices(
      live,
      ownPorts(live).filter((port) => !wants(desired, port) && API_PORTS.includes(port)),
    ),
    ...(isSmaller(type, live) ? typeFixes(live, type) : []),
  ];
}

/** Whether a type has room for the spec's services and targets beside others' services. */
export function holds(type: BalancerType, desired: DesiredBalancer, live: Balancer | undefined): boolean {
  const foreign = live?.services.filter(({ listen_port: port }) => !wants(desired, port) && !isOwn(live, port)) ?? [];
  return type.max_services >= desired.services.length + foreign.length && type.max_targets >= desired.targetCount;
}

function wants({ services }: DesiredBalancer, port: number): boolean {
  return services.some(({ listen_port }) => listen_port === port);
}

function ownPorts({ labels }: Balancer): number[] {
  const keys = Object.keys(labels).filter((key) => key.startsWith(SERVICE_LABEL));
  return keys.map((key) => Number(key.slice(SERVICE_LABEL.length)));
}

function isOwn(live: Balancer, port: number): boolean {
  return `${SERVICE_LABEL}${port}` in live.labels;
}

function ownSelectors({ labels }: DesiredBalancer, { targets }: Balancer): string[] {
  const selectors = targets.flatMap(({ label_selector }) => label_selector?.selector ?? []);
  return selectors.filter((selector) => selector.startsWith(`${zoneSelector(labels)},${LABELS.role}=`));
}

function selectsControlPlanes(selector: string): boolean {
  return selector.endsWith(`${LABELS.role}=control-plane`);
}

function addTarget(selector: string): Fix {
  const body = { type: 'label_selector', label_selector: { selector }, use_private_ip: true };
  return action('add_target', body, { path: 'targets', to: selector });
}

function removeTarget(selector: string): Fix {
  const body = { type: 'label_selector', label_selector: { selector } };
  return action('remove_target', body, { path: 'targets', from: selector });
}

function isSmaller(type: BalancerType, live: Balancer): boolean {
  return type.max_targets < live.load_balancer_type.max_targets;
}

function typeFixes({ load_balancer_type: { name: from } }: Balancer, { name: to }: BalancerType): Fix[] {
  return from === to ? [] : [action('change_type', { load_balancer_type: to }, { path: 'type', from, to })];
}

function serviceFixes(service: Service, live: Balancer): Fix[] {
  const current = live.services.find(({ listen_port }) => listen_port === service.listen_port);
  const [from, to] = [current && describeService(current), describeService(service)];
  const field = { path: `services.${service.listen_port}`, from, to };
  return from === to ? [] : [action(current ? 'update_service' : 'add_service', service, field)];
}

function dropServices(live: Balancer, ports: readonly number[]): Fix[] {
  const deletions = live.services
    .filter(({ listen_port }) => ports.includes(listen_port))
    .map((service) => {
      const field = { path: `services.${service.listen_port}`, from: describeService(service) };
      return action('delete_service', { listen_port: service.listen_port }, field);
    });
  return [...deletions, ...labelFixes(live, {}, (key) => ports.some((port) => key === `${SERVICE_LABEL}${port}`))];
}

function describeService({ protocol, destination_port, proxyprotocol, health_check: check }: Service): string {
  const pace = `every ${check.interval}s, ${check.retries} tries of ${check.timeout}s`;
  return `${protocol} to ${destination_port}${proxyprotocol ? ' with PROXY' : ''}, ${check.protocol} check on ${check.port} ${pace}`;
}
