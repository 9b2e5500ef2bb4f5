import { isIP, isIPv4, isIPv6 } from 'node:net';
import * as z from 'zod';
import { invalid, parse, refuse } from '../errors.js';
import { isHostName, labels } from '../labels.js';
import type { RecordSet, Zone } from '../model.js';
import type { Project } from '../project.js';
import { NAME_SERVERS, recordSetView, zoneView } from '../views.js';
import { checkUnprotected, collectionRoutes, paged, select, type Request, type Routes } from './collection.js';

const TYPES = 'A AAAA CAA CNAME DS HINFO HTTPS MX NS PTR RP SOA SRV SVCB TLSA TXT'.split(' ');

const ttl = z
  .int()
  .min(60)
  .max(2 ** 31 - 1)
  .nullable();
const records = z
  .array(z.strictObject({ value: z.string().min(1), comment: z.string().optional() }))
  .min(1)
  .max(50);
const recordList = z.strictObject({ records });
const addition = z.strictObject({ records, ttl: ttl.optional() });
const creation = z.strictObject({
  name: z.string().regex(/^(@|(\*|[a-z\d_-]+)(\.[a-z\d_-]+)*)$/),
  type: z.enum(TYPES),
  ttl: ttl.default(null),
  labels: labels.default({}),
  records,
});
const primaries = z.array(z.object({ address: z.string().refine(isIP), port: z.int().default(53) }));
const zoneCreation = z.object({
  name: z.string().lowercase().refine(isHostName),
  mode: z.enum(['primary', 'secondary']),
  labels: labels.optional(),
  ttl: ttl.unwrap().default(3600),
  primary_nameservers: primaries.default([]),
});

function checkRecords({ type, records }: Pick<RecordSet, 'type' | 'records'>): void {
  const values = records.map(({ value }) => value);
  if (new Set(values).size < values.length) invalid('records', 'holds a value twice');
  if ((type === 'A' && !values.every(isIPv4)) || (type === 'AAAA' && !values.every(isIPv6))) {
    invalid('records', `holds a value that does not fit type ${type}`);
  }
}

function insert(zone: Zone, set: RecordSet): void {
  const { name, type } = set;
  checkRecords(set);
  if (name === zone.name || name.endsWith(`.${zone.name}`)) invalid('name', 'must be relative to the zone');
  const types = TYPES.filter((each) => zone.recordSets.has(`${name}/${each}`));
  if (types.includes(type)) refuse('uniqueness_error', 'the RRSet already exists', { fields: [{ name: 'name' }] });
  if (types.length > 0 && [type, ...types].includes('CNAME')) invalid('type', 'a CNAME cannot share its name');
  zone.recordSets.set(`${name}/${type}`, set);
}

export function resolveName({ zones }: Project, name: string): string[] {
  const parts = name.toLowerCase().replace(/\.$/, '').split('.');
  const start = parts.findIndex((_, i) => zones.named(parts.slice(i).join('.')));
  const zone = start < 0 ? undefined : zones.named(parts.slice(start).join('.'));
  return zone?.recordSets.get(`${parts.slice(0, start).join('.') || '@'}/A`)?.records.map(({ value }) => value) ?? [];
}

export function dnsRoutes(project: Project): Routes {
  const { zones, actions } = project;

  function primary(id: string): Zone {
    const zone = zones.get(id);
    return zone.mode === 'primary' ? zone : refuse('incorrect_zone_mode', 'the zone is a secondary zone');
  }

  function find({ id, recordSet }: Request) {
    const zone = primary(id);
    return { zone, set: zone.recordSets.get(recordSet) ?? refuse('not_found', 'RRSet not found') };
  }

  /** A set that is left without records is deleted. */
  function edit(request: Request, command: string, edited: (set: RecordSet) => Partial<RecordSet>) {
    const { zone, set } = find(request);
    const check = () => {
      if (command !== 'change_rrset_protection') checkUnprotected({ kind: 'RRSet', ...set });
      checkRecords({ ...set, ...edited(set) });
    };
    const finish = () => {
      if (Object.assign(set, edited(set)).records.length === 0) zone.recordSets.delete(request.recordSet);
    };
    return { action: actions.start({ command, seconds: [1, 3], on: zone, check, finish }) };
  }

  function create(id: string, body: unknown) {
    const zone = primary(id);
    const set = { ...parse(creation, body), isProtected: false };
    actions.checkIdle(zone);
    insert(zone, set);
    const fail = () => zone.recordSets.delete(`${set.name}/${set.type}`);
    const action = actions.start({ command: 'create_rrset', seconds: [1, 3], on: zone, fail });
    return { rrset: recordSetView(set, zone), action };
  }

  const without = (set: RecordSet, removed: RecordSet['records']) =>
    set.records.filter(({ value }) => !removed.some((each) => each.value === value));
  const path = '/zones/{id}/rrsets/{name}/{type}';

  return {
    ...collectionRoutes(project, { table: zones, view: zoneView, filters: ['mode'], name: z.never() }),
    'POST /zones'({ body }) {
      const { primary_nameservers, ...request } = parse(zoneCreation, body);
      const on = zones.add({ ...request, primaries: primary_nameservers, recordSets: new Map() });
      const servers = NAME_SERVERS.map((value) => ({ value }));
      insert(on, { name: '@', type: 'NS', ttl: null, labels: {}, isProtected: false, records: servers });
      const action = actions.start({ command: 'create_zone', seconds: 2, on, fail: () => zones.remove(on) });
      return { zone: zoneView(on), action };
    },
    'DELETE /zones/{id}'({ id }) {
      const on = zones.get(id);
      checkUnprotected(on);
      return { action: actions.start({ command: 'delete_zone', seconds: 2, on, finish: () => zones.remove(on) }) };
    },
    'POST /zones/{id}/actions/change_ttl'({ id, body }) {
      const [on, request] = [primary(id), parse(z.strictObject({ ttl: ttl.unwrap() }), body)];
      return { action: actions.start({ command: 'change_ttl', seconds: 1, on, finish: () => (on.ttl = request.ttl) }) };
    },
    'POST /zones/{id}/actions/change_primary_nameservers'({ id, body }) {
      const [on, request] = [zones.get(id), parse(z.strictObject({ primary_nameservers: primaries.min(1) }), body)];
      if (on.mode === 'primary') refuse('incorrect_zone_mode', 'the zone is a primary zone');
      const finish = () => (on.primaries = request.primary_nameservers);
      return { action: actions.start({ command: 'change_primary_nameservers', seconds: 1, on, finish }) };
    },
    'GET /zones/{id}/rrsets'({ id, query }) {
      const zone = primary(id);
      const sets = select([...zone.recordSets.values()], query, ['name', 'type']);
      return paged('rrsets', sets, query, (set) => recordSetView(set, zone));
    },
    'POST /zones/{id}/rrsets': ({ id, body }) => create(id, body),
    [`GET ${path}`](request) {
      const { zone, set } = find(request);
      return { rrset: recordSetView(set, zone) };
    },
    [`PUT ${path}`](request) {
      const { zone, set } = find(request);
      set.labels = parse(z.strictObject({ labels: labels.optional() }), request.body).labels ?? set.labels;
      return { rrset: recordSetView(set, zone) };
    },
    [`DELETE ${path}`]: (request) => edit(request, 'delete_rrset', () => ({ records: [] })),
    // The order of records is not kept, so that no client comes to rely on it.
    [`POST ${path}/actions/set_records`]: (request) =>
      edit(request, 'set_rrset_records', () => ({ records: parse(recordList, request.body).records.reverse() })),
    [`POST ${path}/actions/add_records`](request) {
      const added = parse(addition, request.body);
      const [name, type] = request.recordSet.split('/');
      if (!primary(request.id).recordSets.has(request.recordSet)) {
        return { action: create(request.id, { name, type, ...added }).action };
      }
      return edit(request, 'add_rrset_records', (set) => ({
        records: [...added.records, ...without(set, added.records)],
      }));
    },
    [`POST ${path}/actions/remove_records`]: (request) =>
      edit(request, 'remove_rrset_records', (set) => ({
        records: without(set, parse(recordList, request.body).records),
      })),
    [`POST ${path}/actions/update_records`]: (request) =>
      edit(request, 'update_rrset_records', (set) => {
        const updated = parse(recordList, request.body).records;
        const kept = without(set, updated);
        if (kept.length + updated.length > set.records.length) invalid('records', 'holds a value that the set lacks');
        return { records: [...updated, ...kept] };
      }),
    [`POST ${path}/actions/change_ttl`]: (request) =>
      edit(request, 'change_rrset_ttl', () => parse(z.strictObject({ ttl }), request.body)),
    [`POST ${path}/actions/change_protection`]: (request) =>
      edit(request, 'change_rrset_protection', () => ({
        isProtected: parse(z.strictObject({ change: z.boolean() }), request.body).change,
      })),
  };
}
