// Resources as the API shows them.
import { isWithin } from './addresses.js';
import { backendAddress } from './backends.js';
import { INCLUDED_TRAFFIC, type ServerType } from './catalogue.js';
import { selects } from './server-selection.js';
import { firewallsOf } from './machines.js';
import { attachments, membersOf } from './memberships.js';
import type * as model from './model.js';
import type { Project } from './project.js';

const common = ({ id, name, labels, created }: model.Resource) => ({ id, name, labels, created });
const guarded = (resource: model.Resource) => ({ ...common(resource), protection: { delete: resource.isProtected } });
const TRAFFIC = { outgoing_traffic: 0, ingoing_traffic: 0, included_traffic: INCLUDED_TRAFFIC };
const reverseName = (ip: string, { reverseNames }: Project) => reverseNames.get(ip) ?? `static.${ip}.sandbox.invalid`;

/** An IPv6 range has only the names that were set. */
function reverseNames({ type, ip }: model.PrimaryIp, project: Project) {
  if (type === 'ipv4') return [{ ip, dns_ptr: reverseName(ip, project) }];
  return [...project.reverseNames].flatMap(([named, dns_ptr]) => (isWithin(named, ip) ? [{ ip: named, dns_ptr }] : []));
}

export function serverTypeView(type: ServerType, project: Project) {
  const locations = type.locations.map(({ id, name }) => {
    const available = project.isListedInStock(type.name, name);
    return { id, name, deprecation: null, available, recommended: available };
  });
  return { ...type, locations };
}

export function imageView(image: model.Image) {
  const { type, status, description, architecture } = image;
  const isSystem = type === 'system';
  return {
    ...guarded(image),
    type,
    status,
    description,
    architecture,
    bound_to: null,
    deleted: null,
    deprecation: null,
    name: isSystem ? image.name : null,
    image_size: isSystem || status === 'creating' ? null : 0.2,
    disk_size: image.diskSize,
    created_from: image.createdFrom ?? null,
    os_flavor: isSystem ? 'debian' : 'unknown',
    os_version: isSystem ? image.name.replace('debian-', '') : null,
    rapid_deploy: isSystem,
  };
}

export function placementGroupView(group: model.PlacementGroup) {
  return { ...common(group), type: 'spread', servers: [...group.servers].map(({ id }) => id) };
}

export function serverView(server: model.Server, project: Project) {
  const { ipv4, ipv6 } = server.addresses;
  const balancers = project.balancers.all().filter(({ backends }) => backends.has(server));
  const volumes = project.volumes.all().filter((volume) => volume.server === server);
  return {
    ...common(server),
    ...TRAFFIC,
    iso: null,
    locked: false,
    backup_window: null,
    status: server.status,
    public_net: {
      ipv4: ipv4 ? { id: ipv4.id, ip: ipv4.ip, blocked: false, dns_ptr: reverseName(ipv4.ip, project) } : null,
      ipv6: ipv6 ? { id: ipv6.id, ip: ipv6.ip, blocked: false, dns_ptr: reverseNames(ipv6, project) } : null,
      floating_ips: [],
      firewalls: firewallsOf(project, server).map(({ id }) => ({ id, status: 'applied' })),
    },
    private_net: attachments(server).map(({ network, ip, aliases }) => {
      const mac = ['134', '0', ...ip.split('.')].map((octet) => Number(octet).toString(16).padStart(2, '0'));
      return { network: network.id, ip, alias_ips: aliases, mac_address: mac.join(':') };
    }),
    server_type: serverTypeView(server.type, project),
    location: server.location,
    image: project.images.find(server.image.id) ? imageView(server.image) : null,
    rescue_enabled: server.nextRescue !== undefined,
    protection: { delete: server.isProtected, rebuild: server.isProtected },
    volumes: volumes.map(({ id }) => id),
    load_balancers: balancers.map(({ id }) => id),
    primary_disk_size: server.diskSize,
    placement_group: server.placementGroup ? placementGroupView(server.placementGroup) : null,
  };
}

export function networkView(network: model.Network) {
  const ids = (kind: 'server' | 'load_balancer') =>
    membersOf(network, kind).flatMap(({ state, owner }) => (state === 'attached' ? [owner.id] : []));
  return {
    ...guarded(network),
    ip_range: network.ipRange,
    subnets: network.subnets.map((subnet) => ({ ...subnet, gateway: network.gateway, vswitch_id: null })),
    routes: network.routes,
    servers: ids('server'),
    load_balancers: ids('load_balancer'),
    expose_routes_to_vswitch: network.exposesRoutes,
  };
}

function targetView(balancer: model.Balancer, target: model.Target) {
  const { use_private_ip } = target;
  const resolved = [...balancer.backends].flatMap(([server, health]) => {
    const ip = backendAddress(balancer, target, server);
    const health_status = balancer.services.map(({ listen_port }) => {
      const status = health.get(listen_port)?.status ?? 'unknown';
      return { listen_port, status, ...(status === 'unhealthy' && { detail: 'connection failed' }) };
    });
    return ip ? [{ type: 'server', server: { id: server.id, ip }, health_status, use_private_ip }] : [];
  });
  if (target.type === 'server') return resolved;
  return [{ type: target.type, label_selector: target.label_selector, use_private_ip, targets: resolved }];
}

export function balancerView(balancer: model.Balancer, project: Project) {
  const address = (type: 'ipv4' | 'ipv6') => {
    const { ip: range, primary } = balancer.addresses[type];
    const ip = range.replace('/64', '1');
    return { id: primary?.id ?? null, ip, blocked: false, dns_ptr: project.reverseNames.get(ip) ?? null };
  };
  return {
    ...guarded(balancer),
    ...TRAFFIC,
    public_net: { enabled: balancer.isPublic, ipv4: address('ipv4'), ipv6: address('ipv6') },
    private_net: attachments(balancer).map(({ network, ip }) => ({ network: network.id, ip })),
    location: balancer.location,
    load_balancer_type: balancer.type,
    algorithm: balancer.algorithm,
    services: balancer.services,
    targets: balancer.targets.map((target) => targetView(balancer, target)).flat(),
  };
}

export function firewallView(firewall: model.Firewall, project: Project) {
  return {
    ...common(firewall),
    rules: firewall.rules.map((rule) => ({ description: null, port: null, ...rule })),
    applied_to: firewall.appliedTo.map((selection) => {
      if (selection.type === 'server') return selection;
      const servers = project.servers.all().filter((server) => selects(selection, server));
      const applied_to_resources = servers.map(({ id }) => ({ type: 'server', server: { id } }));
      return { type: selection.type, label_selector: selection.label_selector, applied_to_resources };
    }),
  };
}

export function primaryIpView(address: model.PrimaryIp, project: Project) {
  const { type, ip, location, assignee } = address;
  return {
    ...guarded(address),
    type,
    ip,
    location,
    blocked: false,
    dns_ptr: reverseNames(address, project),
    auto_delete: address.autoDelete,
    assignee_type: assignee?.kind ?? 'unassigned',
    assignee_id: assignee?.id ?? null,
  };
}

export function sshKeyView(key: model.SshKey) {
  return { ...common(key), fingerprint: key.fingerprint, public_key: key.publicKey };
}

export function volumeView(volume: model.Volume, { settings }: Project) {
  const { id, size, location, server } = volume;
  const linux_device = `/dev/disk/by-id/scsi-0HC_Volume_${id}`;
  return {
    ...guarded(volume),
    size,
    location,
    assignee: server ? { type: 'server', id: server.id } : null,
    ...(settings.volumesNameServer && { server: server?.id ?? null }),
    linux_device,
    status: 'available',
    format: volume.format,
  };
}

export const NAME_SERVERS = ['ns1.sandbox.invalid.', 'ns2.sandbox.invalid.'];

export function zoneView(zone: model.Zone) {
  return {
    ...guarded(zone),
    mode: zone.mode,
    ttl: zone.ttl,
    ...(zone.mode === 'secondary' && { primary_nameservers: zone.primaries }),
    status: 'ok',
    registrar: 'other',
    record_count: [...zone.recordSets.values()].reduce((sum, { records }) => sum + records.length, 0),
    authoritative_nameservers: {
      assigned: NAME_SERVERS,
      delegated: NAME_SERVERS,
      delegation_last_check: zone.created,
      delegation_status: 'valid',
    },
  };
}

export function recordSetView({ name, type, ttl, labels, records, isProtected }: model.RecordSet, zone: model.Zone) {
  return {
    id: `${name}/${type}`,
    name,
    type,
    ttl,
    labels,
    records,
    protection: { change: isProtected },
    zone: zone.id,
  };
}
