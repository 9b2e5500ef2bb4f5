import * as z from 'zod';
import { cidr } from '../addresses.js';
import { serverSelection, isSameSelection } from '../server-selection.js';
import { limitReached, parse, refuse } from '../errors.js';
import { firewallsOf } from '../machines.js';
import type { ServerSelection, Firewall } from '../model.js';
import type { Project } from '../project.js';
import { firewallView } from '../views.js';
import { collectionRoutes, named, type Routes } from './collection.js';

export const FIREWALLS_PER_SERVER = 5;
const APPLY_SECONDS = 3;

function isPortRange(text: string): boolean {
  const [from = 0, to = from] = text.split('-').map(Number);
  return text === 'any' || (/^\d+(-\d+)?$/.test(text) && from >= 1 && from <= to && to <= 65535);
}

const ranges = z
  .array(z.union([cidr, z.cidrv6()]))
  .max(100)
  .default([]);
const rule = z
  .strictObject({
    description: z.string().max(255).nullish(),
    direction: z.enum(['in', 'out']),
    protocol: z.enum(['tcp', 'udp', 'icmp', 'esp', 'gre']),
    port: z.string().refine(isPortRange, 'is not a port or a range of ports').optional(),
    source_ips: ranges,
    destination_ips: ranges,
  })
  .refine(({ protocol, port }) => ['tcp', 'udp'].includes(protocol) === Boolean(port), 'TCP and UDP, only, need a port')
  .refine(
    ({ direction, source_ips, destination_ips }) =>
      source_ips.length > 0 === (direction === 'in') && destination_ips.length > 0 === (direction === 'out'),
    'inbound rules need only sources, and outbound rules only destinations',
  );
const rules = z
  .array(rule)
  .max(50)
  .refine(
    (all) => all.flatMap((x) => [...x.source_ips, ...x.destination_ips]).length <= 500,
    'are over 500 effective rules',
  );
const serverSelections = z.array(serverSelection);
const creation = z.strictObject({ ...named, rules: rules.default([]), apply_to: serverSelections.default([]) });

export function firewallRoutes(project: Project): Routes {
  const { firewalls, actions } = project;

  function checkApplicable(appliedTo: readonly ServerSelection[], selection: ServerSelection): void {
    if (appliedTo.some((each) => isSameSelection(each, selection)))
      refuse('firewall_already_applied', 'already applied');
    if (selection.type !== 'server') return;
    const server =
      project.servers.find(selection.server.id) ?? refuse('firewall_resource_not_found', 'server not found');
    if (!server.addresses.ipv4 && !server.addresses.ipv6)
      refuse('private_net_only_server', 'the server has no public IP');
    if (firewallsOf(project, server).length >= FIREWALLS_PER_SERVER) limitReached('server_firewall_limit');
  }

  function apply(on: Firewall, added: ServerSelection[]) {
    if (added.length === 0) return [];
    const action = actions.start({
      command: 'apply_firewall',
      on,
      seconds: added.some(({ type }) => type === 'label_selector') ? [APPLY_SECONDS, 16] : APPLY_SECONDS,
      check: () => added.forEach((selection) => checkApplicable(on.appliedTo, selection)),
      finish: () => (on.appliedTo = [...on.appliedTo, ...added]),
    });
    return [action];
  }

  return {
    ...collectionRoutes(project, { table: firewalls, view: firewallView }),
    'POST /firewalls'({ body }) {
      const { apply_to, ...request } = parse(creation, body);
      for (const selection of apply_to) checkApplicable([], selection);
      const firewall = firewalls.add({ ...request, appliedTo: [], inUseUntil: 0 });
      const started = apply(firewall, apply_to);
      return { firewall: firewallView(firewall, project), actions: started };
    },
    'DELETE /firewalls/{id}'({ id }) {
      const firewall = firewalls.get(id);
      if (firewall.appliedTo.length > 0 || project.now() < firewall.inUseUntil) {
        refuse('resource_in_use', 'the firewall is still in use');
      }
      actions.checkIdle(firewall);
      firewalls.remove(firewall);
      return undefined;
    },
    'POST /firewalls/{id}/actions/set_rules'({ id, body }) {
      const on = firewalls.get(id);
      const request = parse(z.strictObject({ rules }), body);
      const finish = () => (on.rules = request.rules);
      return { actions: [actions.start({ command: 'set_firewall_rules', seconds: APPLY_SECONDS, on, finish })] };
    },
    'POST /firewalls/{id}/actions/apply_to_resources': ({ id, body }) => ({
      actions: apply(firewalls.get(id), parse(z.strictObject({ apply_to: serverSelections }), body).apply_to),
    }),
    'POST /firewalls/{id}/actions/remove_from_resources'({ id, body }) {
      const on = firewalls.get(id);
      const removed = parse(z.strictObject({ remove_from: serverSelections }), body).remove_from;
      const isAmong = (all: readonly ServerSelection[], selection: ServerSelection) =>
        all.some((each) => isSameSelection(each, selection));
      if (!removed.every((selection) => isAmong(on.appliedTo, selection))) {
        refuse('firewall_resource_not_found', 'the firewall is not applied to the resource');
      }
      const finish = () => {
        on.appliedTo = on.appliedTo.filter((selection) => !isAmong(removed, selection));
        on.inUseUntil = project.now() + APPLY_SECONDS;
      };
      return { actions: [actions.start({ command: 'remove_firewall', seconds: APPLY_SECONDS, on, finish })] };
    },
  };
}
