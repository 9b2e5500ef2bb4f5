import * as z from 'zod';
import { retarget } from '../backends.js';
import { LOCATIONS, SERVER_TYPES, lookUp, type Location, type ServerType } from '../catalogue.js';
import { invalid, limitReached, parse, refuse } from '../errors.js';
import { isHostName, labels } from '../labels.js';
import { POWER_ON_SECONDS, firewallsOf, insertDisk, powerOff, powerOn } from '../machines.js';
import { chooseAddress, join, leave } from '../memberships.js';
import type { Image, Server } from '../model.js';
import type { Project } from '../project.js';
import { serverView } from '../views.js';
import { checkUnprotected, collectionRoutes, idOrName, type Routes } from './collection.js';
import { FIREWALLS_PER_SERVER } from './firewalls.js';
import { assign, freeAddress, releaseAddresses } from './primary-ips.js';
import { checkGroupRoom, checkOrderable, newPassword } from './server-actions.js';
import { checkAttachable } from './volumes.js';

const DELETE_SECONDS = 2;
/** How long a deleted server still holds its private address and its firewalls. */
const LINGER_SECONDS = 5;

const hostName = z.string().refine(isHostName, 'is not a valid host name');
const creation = z.object({
  name: hostName,
  labels: labels.optional(),
  server_type: idOrName,
  image: idOrName,
  location: idOrName.default('fsn1'),
  start_after_create: z.boolean().default(true),
  placement_group: z.int().optional(),
  ssh_keys: z.array(idOrName).default([]),
  networks: z.array(z.int()).default([]),
  volumes: z.array(z.int()).default([]),
  firewalls: z.array(z.object({ firewall: z.int() })).default([]),
  user_data: z
    .string()
    .refine((text) => Buffer.byteLength(text) <= 32 * 1024, 'is longer than 32 KiB')
    .default(''),
  public_net: z
    .object({
      enable_ipv4: z.boolean().default(true),
      enable_ipv6: z.boolean().default(true),
      ipv4: z.int().nullish(),
      ipv6: z.int().nullish(),
    })
    .prefault({}),
});
type Creation = z.infer<typeof creation>;

function imageFor({ images }: Project, key: string | number, { architecture, disk }: ServerType): Image {
  const image =
    images.find(Number(key)) ??
    images.all().find((each) => each.type === 'system' && each.name === key && each.architecture === architecture);
  if (image?.status !== 'available') invalid('image', 'is unknown or not available');
  if (image.architecture !== architecture) invalid('image', "does not fit the server type's architecture");
  if (image.diskSize > disk) invalid('image', "is larger than the server type's disk");
  return image;
}

/** Returns a call for each address, so that none is made until the whole request has passed. */
function publicAddresses(project: Project, request: Creation['public_net'], location: Location) {
  const makers = (['ipv4', 'ipv6'] as const).flatMap((type) => {
    const id = request[type];
    if (!request[`enable_${type}`]) return id ? invalid(`public_net.${type}`, 'is given, but not enabled') : [];
    const given = id ? freeAddress(project, id, type, location) : undefined;
    const make = () => {
      const name = `primary_ip-${project.nextId()}`;
      return given ?? project.primaryIps.add({ name, type, location, autoDelete: true, ip: project.newAddress(type) });
    };
    return [{ isNew: !given, make }];
  });
  project.checkAddressRoom(makers.filter(({ isNew }) => isNew).length);
  return makers.map(({ make }) => make);
}

function build(project: Project, request: Creation): Server {
  const type = lookUp(SERVER_TYPES, 'server_type', request.server_type);
  const location = lookUp(LOCATIONS, 'location', request.location);
  const image = imageFor(project, request.image, type);
  project.servers.checkRoom(request.name);
  checkOrderable(project, type, location);
  for (const key of request.ssh_keys) lookUp(project.sshKeys.all(), 'ssh_keys', key);
  const { placement_group: groupId } = request;
  const placementGroup = groupId === undefined ? undefined : project.placementGroups.field('placement_group', groupId);
  if (placementGroup) checkGroupRoom(placementGroup);
  const addresses = publicAddresses(project, request.public_net, location);
  const firewalls = request.firewalls.map(({ firewall }) => project.firewalls.field('firewalls', firewall));
  if (firewalls.length > FIREWALLS_PER_SERVER) limitReached('server_firewall_limit');
  if (firewalls.length > 0 && addresses.length === 0) refuse('private_net_only_server', 'the server has no public IP');
  const volumes = request.volumes.map((id) => project.volumes.field('volumes', id));
  for (const volume of volumes) checkAttachable(volume, location);
  const networks = request.networks
    .map((id) => project.networks.field('networks', id))
    .map((network) => ({ network, ip: chooseAddress(network, { kind: 'server', location }) }));

  const server = project.servers.add({
    name: request.name,
    labels: request.labels,
    type,
    location,
    image,
    placementGroup,
    diskSize: type.disk,
    status: 'initializing',
    disk: undefined,
    hasRunTalos: false,
    userData: Buffer.from(request.user_data),
    memberships: new Set(),
    addresses: {},
  });
  placementGroup?.servers.add(server);
  for (const volume of volumes) volume.server = server;
  for (const make of addresses) assign(project, make(), server);
  for (const { network, ip } of networks) join(network, server, ip, 'attached');
  for (const firewall of firewalls)
    firewall.appliedTo = [...firewall.appliedTo, { type: 'server', server: { id: server.id } }];
  retarget(project, server);
  return server;
}

function remove(project: Project, server: Server): void {
  const isOther = (selection: { type: string; server?: { id: number } }) => selection.server?.id !== server.id;
  insertDisk(project, server, undefined);
  powerOff(server);
  project.servers.remove(server);
  server.placementGroup?.servers.delete(server);
  for (const firewall of firewallsOf(project, server)) {
    firewall.appliedTo = firewall.appliedTo.filter(isOther);
    firewall.inUseUntil = project.now() + LINGER_SECONDS;
  }
  for (const balancer of project.balancers.all()) balancer.targets = balancer.targets.filter(isOther);
  for (const volume of project.volumes.all()) if (volume.server === server) volume.server = undefined;
  for (const membership of server.memberships) {
    membership.state = 'detaching';
    server.memberships.delete(membership);
    project.clock.after(LINGER_SECONDS, () => leave(membership));
  }
  retarget(project, server);
  project.world.networkChanged();
}

export function serverRoutes(project: Project): Routes {
  const { servers, actions } = project;
  return {
    ...collectionRoutes(project, {
      table: servers,
      view: serverView,
      filters: ['status'],
      name: hostName,
      updated(server) {
        retarget(project, server);
        project.world.networkChanged();
      },
    }),
    'POST /servers'({ body }) {
      const request = parse(creation, body);
      const on = build(project, request);
      const checkPlaced = checkOrderable(project, on.type, on.location);
      const check = () => void servers.get(on.id);
      const action = actions.start({
        command: 'create_server',
        on,
        involves: [on.image],
        check,
        seconds: on.image.type === 'snapshot' ? [69 - POWER_ON_SECONDS, 131 - POWER_ON_SECONDS] : 4,
        finish() {
          checkPlaced();
          on.status = request.start_after_create ? 'starting' : 'off';
          insertDisk(project, on, on.image.disk);
        },
        fail() {
          remove(project, on);
          releaseAddresses(project, on);
        },
      });
      const finish = () => powerOn(project, on);
      const start = { command: 'start_server', seconds: POWER_ON_SECONDS, on, follows: action, check, finish };
      const next_actions = request.start_after_create ? [actions.start(start)] : [];
      const root_password = request.ssh_keys.length > 0 ? null : newPassword();
      return { server: serverView(on, project), action, next_actions, root_password };
    },
    'DELETE /servers/{id}'({ id }) {
      const on = servers.get(id);
      checkUnprotected(on);
      const begin = () => remove(project, on);
      const finish = () => releaseAddresses(project, on);
      return { action: actions.start({ command: 'delete_server', seconds: DELETE_SECONDS, on, begin, finish }) };
    },
  };
}
