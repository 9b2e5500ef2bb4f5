import * as z from 'zod';
import { isTargeted, resolveTargets, watchHealth } from '../backends.js';
import { BALANCER_TYPES, LOCATIONS, lookUp } from '../catalogue.js';
import { isSameSelection } from '../server-selection.js';
import { invalid, parse, refuse } from '../errors.js';
import { attach, attachments, chooseAddress, detach, join, leave } from '../memberships.js';
import type { Balancer, Target } from '../model.js';
import type { Project } from '../project.js';
import { balancerView } from '../views.js';
import { algorithm, creation, parseService, parseTarget, port, typeChange, updatedService } from './balancer-input.js';
import { checkUnprotected, collectionRoutes, type Routes } from './collection.js';
import { assign, freeAddress, releaseAddresses } from './primary-ips.js';

type Edit = Partial<Pick<Balancer, 'type' | 'algorithm' | 'isPublic' | 'services' | 'targets'>>;

function checkAttached(balancer: Balancer): void {
  if (attachments(balancer).length > 0) return;
  refuse('load_balancer_not_attached_to_network', 'the load balancer is not attached to a network');
}

function checkServices({ services, type }: Pick<Balancer, 'services' | 'type'>): void {
  if (new Set(services.map(({ listen_port }) => listen_port)).size < services.length) {
    refuse('source_port_already_used', 'the listen port is already used');
  }
  if (services.length > type.max_services) invalid('services', `a ${type.name} holds ${type.max_services} services`);
}

function withTarget(project: Project, balancer: Balancer, target: Target): Target[] {
  if (balancer.targets.some((each) => isSameSelection(each, target))) {
    refuse('target_already_defined', 'the target is already defined');
  }
  if (target.use_private_ip) checkAttached(balancer);
  else if (!balancer.isPublic) refuse('load_balancer_public_interface_disabled', 'the public interface is disabled');
  if (target.type === 'server' && !isTargeted(balancer, [target], project.servers.field('server', target.server.id))) {
    refuse(`resolve_cloud_${target.use_private_ip ? 'private' : 'public'}_targets_error`, 'the server is out of reach');
  }
  const targets = [...balancer.targets, target];
  if (
    project.servers.all().filter((server) => isTargeted(balancer, targets, server)).length > balancer.type.max_targets
  ) {
    refuse('max_targets_reached', `a ${balancer.type.name} holds ${balancer.type.max_targets} targets`);
  }
  return targets;
}

function build(project: Project, body: unknown): Balancer {
  const { name, labels, services, algorithm, ...request } = parse(creation, body);
  const type = lookUp(BALANCER_TYPES, 'load_balancer_type', request.load_balancer_type);
  if (!request.location === !request.network_zone) invalid('location', 'give either a location or a network zone');
  const inZone = LOCATIONS.find(({ network_zone }) => network_zone === request.network_zone);
  const location = inZone ?? lookUp(LOCATIONS, 'location', request.location ?? '');
  project.balancers.checkRoom(name);
  checkServices({ services, type });
  project.checkAddressRoom([request.public_net.ipv4, request.public_net.ipv6].filter((id) => !id).length);
  const address = (version: 'ipv4' | 'ipv6') => {
    const id = request.public_net[version];
    const primary = id ? freeAddress(project, id, version, location) : undefined;
    return { primary, ip: primary?.ip ?? project.newAddress(version) };
  };
  const addresses = { ipv4: address('ipv4'), ipv6: address('ipv6') };
  const network = request.network === undefined ? undefined : project.networks.field('network', request.network);
  const ip = network && chooseAddress(network, { kind: 'load_balancer', location });
  const balancer = project.balancers.add({
    name,
    labels,
    type,
    location,
    algorithm,
    services,
    addresses,
    isPublic: request.public_interface,
    targets: [],
    memberships: new Set(),
    backends: new Map(),
    connections: 0,
  });
  if (network && ip) join(network, balancer, ip, 'attached');
  try {
    for (const target of request.targets) balancer.targets = withTarget(project, balancer, target);
  } catch (error) {
    remove(project, balancer);
    throw error;
  }
  for (const { primary } of Object.values(addresses)) if (primary) assign(project, primary, balancer);
  project.publicAddresses.set(addresses.ipv4.ip, balancer);
  return balancer;
}

function remove(project: Project, balancer: Balancer): void {
  project.balancers.remove(balancer);
  project.publicAddresses.set(balancer.addresses.ipv4.ip, undefined);
  for (const membership of balancer.memberships) leave(membership);
}

function serviceOn({ services }: Balancer, body: unknown) {
  const { listen_port } = parse(z.object({ listen_port: port }), body);
  return services.find((each) => each.listen_port === listen_port) ?? refuse('not_found', 'service not found');
}

function editors(project: Project): Record<string, (balancer: Balancer, body: unknown) => Edit> {
  return {
    add_service: ({ services }, body) => ({ services: [...services, parseService(body)] }),
    update_service(balancer, body) {
      const before = serviceOn(balancer, body);
      return { services: balancer.services.map((each) => (each === before ? updatedService(before, body) : each)) };
    },
    delete_service(balancer, body) {
      const service = serviceOn(balancer, body);
      return { services: balancer.services.filter((each) => each !== service) };
    },
    add_target: (balancer, body) => ({ targets: withTarget(project, balancer, parseTarget(body)) }),
    remove_target({ targets }, body) {
      const target = parseTarget(body);
      const kept = targets.filter((each) => !isSameSelection(each, target));
      return kept.length < targets.length ? { targets: kept } : refuse('not_found', 'target not found');
    },
    change_algorithm: (_, body) => ({ algorithm: parse(algorithm, body) }),
    change_type({ services, backends }, body) {
      const type = lookUp(BALANCER_TYPES, 'load_balancer_type', parse(typeChange, body).load_balancer_type);
      const fits = services.length <= type.max_services && backends.size <= type.max_targets;
      return fits ? { type } : refuse('invalid_load_balancer_type', 'the type does not fit the load balancer');
    },
    enable_public_interface: () => ({ isPublic: true }),
    disable_public_interface(balancer) {
      checkAttached(balancer);
      if (balancer.targets.every(({ use_private_ip }) => use_private_ip)) return { isPublic: false };
      refuse('targets_without_use_private_ip', 'some targets use their public address');
    },
  };
}

export function balancerRoutes(project: Project): Routes {
  const { balancers, actions } = project;

  const edits = Object.entries(editors(project)).map(([command, edit]): [string, Routes[string]] => [
    `POST /load_balancers/{id}/actions/${command}`,
    ({ id, body }) => {
      const on = balancers.get(id);
      const check = () => checkServices({ ...on, ...edit(balancers.get(id), body) });
      const finish = () => {
        const before = on.services;
        Object.assign(on, edit(on, body));
        for (const service of on.services) if (!before.includes(service)) watchHealth(project, on, service);
        resolveTargets(project, on);
      };
      return { action: actions.start({ command, seconds: [1, 3], on, check, finish }) };
    },
  ]);

  const membership = (change: typeof attach): Routes[string] => {
    return ({ id, body }) => {
      const balancer = balancers.get(id);
      return { action: change(project, balancer, body, () => resolveTargets(project, balancer)) };
    };
  };

  return {
    ...collectionRoutes(project, { table: balancers, view: balancerView }),
    ...Object.fromEntries(edits),
    'POST /load_balancers/{id}/actions/attach_to_network': membership(attach),
    'POST /load_balancers/{id}/actions/detach_from_network': membership(detach),
    'POST /load_balancers'({ body }) {
      const on = build(project, body);
      const action = actions.start({
        command: 'create_load_balancer',
        seconds: [3, 6],
        on,
        finish() {
          resolveTargets(project, on);
          for (const service of on.services) watchHealth(project, on, service);
        },
        fail() {
          remove(project, on);
          releaseAddresses(project, on);
        },
      });
      return { load_balancer: balancerView(on, project), action };
    },
    'DELETE /load_balancers/{id}'({ id }) {
      const on = balancers.get(id);
      checkUnprotected(on);
      const begin = () => remove(project, on);
      const finish = () => releaseAddresses(project, on);
      return { action: actions.start({ command: 'delete_load_balancer', seconds: 2, on, begin, finish }) };
    },
  };
}
