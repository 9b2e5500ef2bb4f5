import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import type { Work } from '../actions.js';
import { retarget } from '../backends.js';
import { SERVER_TYPES, lookUp, type Location, type ServerType } from '../catalogue.js';
import { limitReached, parse, refuse } from '../errors.js';
import { labels } from '../labels.js';
import { POWER_ON_SECONDS, powerOff, powerOn, shutDown } from '../machines.js';
import { attach, changeAliases, detach } from '../memberships.js';
import type { PlacementGroup, Server } from '../model.js';
import type { Project } from '../project.js';
import { imageView } from '../views.js';
import { idOrName, type Routes } from './collection.js';

const SERVERS_PER_GROUP = 10;

export const newPassword = () => randomBytes(15).toString('base64url');

export function checkStopped({ status }: Server): void {
  if (status !== 'off') refuse('server_not_stopped', 'the server must be stopped first');
}

export function checkGroupRoom({ servers }: PlacementGroup): void {
  if (servers.size >= SERVERS_PER_GROUP) refuse('placement_error', 'the placement group is full');
}

/** Returns a check for the end of the action, since an order that was accepted can still find no room. */
export function checkOrderable(project: Project, type: ServerType, location: Location): () => void {
  if (!type.locations.includes(location)) refuse('invalid_input', 'unsupported location for server type');
  const isInStock = project.inStock(type.name, location.name);
  const checkPlaced = () => {
    if (!isInStock) refuse('resource_unavailable', 'error during placement');
  };
  if (project.settings.whenSoldOut === 'refuse') checkPlaced();
  return checkPlaced;
}

const typeChange = z.object({ server_type: idOrName, upgrade_disk: z.boolean() });
const rescue = z.object({ type: z.literal('linux64').optional(), ssh_keys: z.array(z.int()).default([]) });
const snapshot = z.object({ type: z.literal('snapshot'), description: z.string(), labels }).partial();

export function serverActionRoutes(project: Project): Routes {
  const { servers, images, actions } = project;

  function start(on: Server, work: Omit<Work, 'on'>) {
    const check = () => {
      servers.get(on.id);
      work.check?.();
    };
    return { action: actions.start({ ...work, on, check }) };
  }

  function restart(on: Server, command: string) {
    const finish = () => {
      powerOff(on);
      powerOn(project, on);
    };
    return start(on, { command, seconds: 15, finish });
  }

  const handlers: Record<string, (server: Server, body: unknown) => object> = {
    attach_to_network: (on, body) => ({ action: attach(project, on, body, () => retarget(project, on)) }),
    detach_from_network: (on, body) => ({ action: detach(project, on, body, () => retarget(project, on)) }),
    change_alias_ips: (on, body) => ({ action: changeAliases(project, on, body) }),
    reset_password: (on) => ({ root_password: newPassword(), ...start(on, { command: 'reset_password', seconds: 2 }) }),
    poweron: (on) =>
      start(on, {
        command: 'start_server',
        seconds: POWER_ON_SECONDS,
        begin() {
          if (on.status === 'off') on.status = 'starting';
        },
        finish: () => powerOn(project, on),
      }),
    poweroff: (on) => start(on, { command: 'stop_server', seconds: 10, finish: () => powerOff(on) }),
    shutdown: (on) => start(on, { command: 'shutdown_server', seconds: 1, finish: () => shutDown(project, on) }),
    reboot: (on) => restart(on, 'reboot_server'),
    reset: (on) => restart(on, 'reset_server'),

    change_type(on, body) {
      const request = parse(typeChange, body);
      const type = lookUp(SERVER_TYPES, 'server_type', request.server_type);
      actions.checkIdle(on);
      checkStopped(on);
      if (type.architecture !== on.type.architecture || type.disk < on.diskSize) {
        refuse('invalid_server_type', 'the server type does not fit the server');
      }
      const checkPlaced = checkOrderable(project, type, on.location);
      return start(on, {
        command: 'change_server_type',
        seconds: 30,
        begin: () => (on.status = 'migrating'),
        fail: () => (on.status = 'off'),
        finish() {
          checkPlaced();
          on.type = type;
          if (request.upgrade_disk) on.diskSize = type.disk;
          powerOn(project, on);
        },
      });
    },

    enable_rescue(on, body) {
      const publicKeys = parse(rescue, body).ssh_keys.map((id) => project.sshKeys.field('ssh_keys', id).publicKey);
      if (!on.addresses.ipv4 && !on.addresses.ipv6) refuse('private_net_only_server', 'the server has no public IP');
      const finish = () => (on.nextRescue = { publicKeys, sessions: new Set(), enabledAt: project.now(), readyAt: 0 });
      return { root_password: newPassword(), ...start(on, { command: 'enable_rescue', seconds: 2, finish }) };
    },
    disable_rescue: (on) =>
      start(on, { command: 'disable_rescue', seconds: 2, finish: () => (on.nextRescue = undefined) }),

    create_image(on, body) {
      const { description = `snapshot of ${on.name}`, labels } = parse(snapshot, body);
      actions.checkIdle(on);
      const snapshots = images.all().filter(({ type }) => type === 'snapshot');
      if (snapshots.length >= project.quota('snapshots')) limitReached('snapshot_limit');
      const image = images.add({
        name: '',
        labels,
        description,
        type: 'snapshot',
        status: 'creating',
        diskSize: on.diskSize,
        architecture: on.type.architecture,
        createdFrom: { id: on.id, name: on.name },
        disk: on.hasRunTalos ? undefined : on.disk,
      });
      const { action } = start(on, {
        command: 'create_image',
        seconds: [40, 80],
        involves: [image],
        finish() {
          image.status = 'available';
          image.earliestSeconds = on.earliestSeconds;
        },
        fail: () => images.remove(image),
      });
      return { image: imageView(image), action };
    },

    add_to_placement_group(on, body) {
      const group = project.placementGroups.get(parse(z.object({ placement_group: z.int() }), body).placement_group);
      return start(on, {
        command: 'add_to_placement_group',
        seconds: 1,
        check() {
          checkStopped(on);
          if (on.placementGroup) refuse('already_in_placement_group', 'the server is already in a placement group');
          checkGroupRoom(group);
        },
        finish() {
          on.placementGroup = group;
          group.servers.add(on);
        },
      });
    },
    remove_from_placement_group: (on) =>
      start(on, {
        command: 'remove_from_placement_group',
        seconds: 1,
        finish() {
          on.placementGroup?.servers.delete(on);
          on.placementGroup = undefined;
        },
      }),
  };

  return Object.fromEntries(
    Object.entries(handlers).map(([name, handle]): [string, Routes[string]] => [
      `POST /servers/{id}/actions/${name}`,
      ({ id, body }) => handle(servers.get(id), body),
    ]),
  );
}
