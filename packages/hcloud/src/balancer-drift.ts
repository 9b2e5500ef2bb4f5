// Pure. Services and targets that we never made, such as a cloud controller's, are not drift.
import { API_PORTS, LABELS } from '@taloskit/cloud-kit';
import { difference } from 'es-toolkit/array/difference';
import { partition } from 'es-toolkit/array/partition';
import { SERVICE_LABEL, zoneSelector, type DesiredBalancer } from './desired.js';
import { action, attachFix, disturbing, identityFixes, labelFixes, type Fix } from './drift.js';
import type { Balancer, BalancerType, Network, Service } from './wire.js';

interface Context {
  /** Absent in a plan that has yet to create it. */
  readonly network?: Network;
  readonly type: BalancerType;
}

/** The way to departing control planes, and a smaller type, are left until the nodes that the spec dropped are gone. */
export function balancerFixes(desired: DesiredBalancer, live: Balancer, { network, type }: Context): Fix[] {
  const dropped = ownPorts(live).filter((port) => !wants(desired, port));
  const [apiPorts, otherPorts] = partition(dropped, (port) => API_PORTS.includes(port));
  // A port is in the labels before its service exists and until that is gone, so no interruption orphans one.
  const labelled = { ...live, labels: { ...live.labels, ...desired.labels } };
  const attachment = live.private_net[0];
  const isAttached = attachment?.network === network?.id && attachment?.ip === desired.address;
  // Targets that use private addresses do not outlast a change of network.
  const isMoving = attachment !== undefined && !isAttached;
  const isKept = (selector: string) =>
    !isMoving && live.targets.some((it) => it.label_selector?.selector === selector && it.use_private_ip);
  const [own, unwanted] = partition(ownSelectors(desired, live), (selector) => desired.selectors.includes(selector));
  const departing = unwanted.filter((selector) => !isMoving && selector.endsWith(`${LABELS.role}=control-plane`));
  const isSmaller = type.max_targets < live.load_balancer_type.max_targets;
  const added = desired.services.filter((it) => !live.services.some((had) => had.listen_port === it.listen_port));
  const needsRoom = live.services.length + added.length > live.load_balancer_type.max_services;

  const fixes = [...identityFixes(desired, live), ...dropServices(labelled, otherPorts)];
  if (!isSmaller) fixes.push(...typeFixes(live, type));
  if (!live.public_net.enabled) {
    fixes.push(action('enable_public_interface', undefined, { path: 'public', from: 'false', to: 'true' }));
  }
  const narrowing = difference(unwanted, departing).map(removeTarget);
  fixes.push(...own.filter((it) => !isKept(it)).map(removeTarget));
  fixes.push(...(isMoving ? narrowing : disturbing(narrowing, 'outage')));
  if (isMoving) {
    fixes.push(
      action('detach_from_network', { network: attachment.network }, { path: 'address', from: attachment.ip }),
    );
  }
  if (!isAttached) fixes.push(attachFix(network, desired.address));
  fixes.push(...desired.selectors.filter((it) => !isKept(it)).map(addTarget));
  for (const service of desired.services) {
    const own = serviceFixes(service, live);
    // It can come only with the change that makes room for it.
    fixes.push(...(needsRoom && added.includes(service) ? disturbing(own) : own));
  }
  const late = [
    ...departing.map(removeTarget),
    ...dropServices(live, apiPorts),
    ...(isSmaller ? typeFixes(live, type) : []),
  ];
  return [...fixes, ...late.map((fix) => ({ ...fix, late: true }))];
}

/** Whether a type has room for the spec's services and targets beside others' services. */
export function holds(type: BalancerType, desired: DesiredBalancer, live: Balancer | undefined): boolean {
  const own = live ? ownPorts(live) : [];
  const foreign = live?.services.filter(({ listen_port: port }) => !wants(desired, port) && !own.includes(port)) ?? [];
  return type.max_services >= desired.services.length + foreign.length && type.max_targets >= desired.targetCount;
}

function wants({ services }: DesiredBalancer, port: number): boolean {
  return services.some(({ listen_port }) => listen_port === port);
}

function ownPorts({ labels }: Balancer): number[] {
  const keys = Object.keys(labels).filter((key) => key.startsWith(SERVICE_LABEL));
  return keys.map((key) => Number(key.slice(SERVICE_LABEL.length)));
}

function ownSelectors({ labels }: DesiredBalancer, { targets }: Balancer): string[] {
  const selectors = targets.flatMap(({ label_selector }) => label_selector?.selector ?? []);
  return selectors.filter((selector) => selector.startsWith(`${zoneSelector(labels)},${LABELS.role}=`));
}

function addTarget(selector: string): Fix {
  const body = { type: 'label_selector', label_selector: { selector }, use_private_ip: true };
  return action('add_target', body, { path: 'targets', to: selector });
}

function removeTarget(selector: string): Fix {
  const body = { type: 'label_selector', label_selector: { selector } };
  return action('remove_target', body, { path: 'targets', from: selector });
}

function typeFixes({ load_balancer_type: { name: from } }: Balancer, { name: to }: BalancerType): Fix[] {
  return from === to ? [] : disturbing([action('change_type', { load_balancer_type: to }, { path: 'type', from, to })]);
}

function serviceFixes(service: Service, live: Balancer): Fix[] {
  const current = live.services.find(({ listen_port }) => listen_port === service.listen_port);
  const [from, to] = [current && describeService(current), describeService(service)];
  const field = { path: `services.${service.listen_port}`, from, to };
  const fixes = from === to ? [] : [action(current ? 'update_service' : 'add_service', service, field)];
  const keepsTraffic = !current || describeForwarding(current) === describeForwarding(service);
  return keepsTraffic ? fixes : disturbing(fixes, 'outage');
}

function dropServices(live: Balancer, ports: readonly number[]): Fix[] {
  const deletions = live.services
    .filter(({ listen_port }) => ports.includes(listen_port))
    .map((service) => {
      const field = { path: `services.${service.listen_port}`, from: describeService(service) };
      const wholesale = `port ${service.listen_port} of ${live.name}`;
      return { ...action('delete_service', { listen_port: service.listen_port }, field), wholesale };
    });
  const unlisting = labelFixes(live, {}, (key) => ports.some((port) => key === `${SERVICE_LABEL}${port}`));
  return deletions.length > 0 ? disturbing([...deletions, ...unlisting], 'outage') : unlisting;
}

function describeForwarding({ protocol, destination_port, proxyprotocol }: Service): string {
  return `${protocol} to ${destination_port}${proxyprotocol ? ' with PROXY' : ''}`;
}

function describeService(service: Service): string {
  const { protocol, port, interval, retries, timeout } = service.health_check;
  return `${describeForwarding(service)}, ${protocol} check on ${port} every ${interval}s, ${retries} tries of ${timeout}s`;
}
