import * as z from 'zod';
import { retarget } from '../backends.js';
import { LOCATIONS, lookUp, type Location } from '../catalogue.js';
import { selects } from '../server-selection.js';
import { invalid, parse, refuse } from '../errors.js';
import type { Balancer, PrimaryIp, Server } from '../model.js';
import type { Project } from '../project.js';
import { primaryIpView } from '../views.js';
import { checkUnprotected, collectionRoutes, idOrName, named, type Routes } from './collection.js';
import { checkStopped } from './server-actions.js';

type Version = PrimaryIp['type'];

const creation = z.strictObject({
  ...named,
  type: z.enum(['ipv4', 'ipv6']),
  location: idOrName.optional(),
  assignee_type: z.literal('server').optional(),
  assignee_id: z.int().nullish(),
  auto_delete: z.boolean().default(false),
});
const assignment = z.strictObject({ assignee_type: z.literal('server'), assignee_id: z.int() });

/** The primary IP that a new server or balancer asks for, if it may have it. */
export function freeAddress(project: Project, id: number, type: Version, location: Location) {
  const address = project.primaryIps.field(`public_net.${type}`, id);
  if (address.type !== type) refuse('primary_ip_version_mismatch', `the primary IP is not of type ${type}`);
  if (address.assignee) refuse('primary_ip_assigned', 'the primary IP is already assigned');
  if (address.location !== location) refuse('primary_ip_location_mismatch', 'the primary IP is in another location');
  return address;
}

export function assign(project: Project, address: PrimaryIp, owner: Server | Balancer): void {
  address.assignee = owner;
  project.publicAddresses.set(address.ip, owner);
  if (owner.kind === 'server') owner.addresses[address.type] = address;
}

function unassign(project: Project, address: PrimaryIp): void {
  if (address.assignee?.kind === 'server') address.assignee.addresses[address.type] = undefined;
  address.assignee = undefined;
  project.publicAddresses.set(address.ip, undefined);
}

/** For an owner that has been deleted. */
export function releaseAddresses(project: Project, owner: Server | Balancer): void {
  for (const address of project.primaryIps.all().filter(({ assignee }) => assignee === owner)) {
    unassign(project, address);
    if (address.autoDelete && !address.isProtected) project.primaryIps.remove(address);
  }
}

function checkAssignable(server: Server, { type, location }: Pick<PrimaryIp, 'type' | 'location'>): void {
  checkStopped(server);
  if (server.addresses[type]) refuse(`server_has_${type}`, `the server already has an ${type} address`);
  if (server.location !== location) invalid('assignee_id', 'is in another location');
}

export function primaryIpRoutes(project: Project): Routes {
  const { primaryIps, servers, actions } = project;

  function startAssigning(on: PrimaryIp, server: Server) {
    return actions.start({
      command: 'assign_primary_ip',
      seconds: 3,
      on,
      involves: [server],
      check() {
        if (on.assignee) refuse('primary_ip_already_assigned', 'the primary IP is already assigned');
        checkAssignable(servers.get(server.id), on);
      },
      finish() {
        assign(project, on, server);
        retarget(project, server);
      },
    });
  }

  return {
    ...collectionRoutes(project, {
      table: primaryIps,
      view: primaryIpView,
      filters: ['ip'],
      updated(address, body) {
        address.autoDelete =
          parse(z.object({ auto_delete: z.boolean().optional() }), body).auto_delete ?? address.autoDelete;
      },
    }),
    'POST /primary_ips'({ body }) {
      const { name, labels, type, auto_delete: autoDelete, ...request } = parse(creation, body);
      const server = request.assignee_id ? servers.field('assignee_id', request.assignee_id) : undefined;
      if (!server === !request.location) invalid('location', 'give either a location or an assignee');
      const location = server?.location ?? lookUp(LOCATIONS, 'location', request.location ?? '');
      if (server) checkAssignable(server, { type, location });
      primaryIps.checkRoom(name);
      project.checkAddressRoom(1);
      const address = primaryIps.add({ name, labels, type, location, autoDelete, ip: project.newAddress(type) });
      const action = server && startAssigning(address, server);
      return { primary_ip: primaryIpView(address, project), action };
    },
    'DELETE /primary_ips/{id}'({ id }) {
      const address = primaryIps.get(id);
      checkUnprotected(address);
      if (address.assignee) refuse('must_be_unassigned', 'the primary IP must be unassigned first');
      actions.checkIdle(address);
      primaryIps.remove(address);
      return undefined;
    },
    'POST /primary_ips/{id}/actions/assign': ({ id, body }) => ({
      action: startAssigning(primaryIps.get(id), servers.field('assignee_id', parse(assignment, body).assignee_id)),
    }),
    'POST /primary_ips/{id}/actions/unassign'({ id }) {
      const on = primaryIps.get(id);
      const server = on.assignee?.kind === 'server' ? on.assignee : invalid('id', 'is not assigned to a server');
      const finish = () => {
        unassign(project, on);
        on.autoDelete = false;
        retarget(project, server);
      };
      const check = () => {
        checkStopped(server);
        const targets = project.balancers.all().flatMap((balancer) => balancer.targets);
        if (targets.some((target) => !target.use_private_ip && selects(target, server))) {
          refuse('server_is_load_balancer_target', 'a load balancer reaches the server at its public address');
        }
      };
      return { action: actions.start({ command: 'unassign_primary_ip', seconds: 3, on, check, finish }) };
    },
  };
}
