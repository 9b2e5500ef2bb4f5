// Keeps the endpoint's A records, if its domain is in Hetzner DNS.
import { isIP } from 'node:net';
import { ownerLabels, protectionObjection } from '@taloskit/cloud-kit';
import type { Fix, Resource as CloudResource, Resources, Wanted } from '@taloskit/cloud-kit';
import { TaloskitError, apiEndpoints, type CallOptions, type ClusterConfigs } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import type { Project } from './project.js';
import { CONSOLE, unlessMissing, withRetries } from './refusals.js';
import type { Request } from './transport.js';
import type { DnsZone, RecordSet, Started } from './wire.js';

const TTL_SECONDS = 60;

/** `name` is relative to the zone. */
interface Place {
  readonly zone: DnsZone;
  readonly name: string;
}

export interface LiveDnsRecord extends CloudResource {
  readonly kind: 'DNS record';
  readonly place: Place;
}

type Edit = (values: readonly string[]) => readonly string[];

/** Addresses are added at once but removed in the cleanup: new control planes join through the old ones. */
export async function planDns(
  project: Project,
  configs: ClusterConfigs,
  options: CallOptions,
): Promise<Resources<never>> {
  const addresses = uniq(apiEndpoints(configs.pools, configs.platforms));
  if (isIP(configs.endpoint) || addresses.length === 0) return { wanted: [] };
  const place = placeOf(configs.endpoint, await primaryZones(project, options));
  if (!place) return { wanted: [] };

  const set = await recordSetAt(project, place, options);
  if (set && !isOurs(project, set)) {
    const notice = `${fullName(place)} has a ${set.type} record without the label ${project.selector}, so it is left alone.`;
    return { wanted: [], notices: [notice] };
  }
  const add: Edit = (values) => uniq([...values, ...addresses]);
  const guarded = { kind: 'DNS record', id: 'A', name: fullName(place), labels: {} };
  const objections = set?.protection?.change ? [protectionObjection({ place: CONSOLE }, guarded)] : [];
  const fix = (from: readonly string[], edit: Edit, late: boolean) =>
    sameValues(from, edit(from))
      ? []
      : [{ edit, late, objections, fields: [{ path: 'A', from: from.join(', '), to: edit(from).join(', ') }] }];
  const record: Wanted<readonly string[], Fix & { edit: Edit }> = {
    kind: 'DNS record',
    name: fullName(place),
    summary: addresses.join(', '),
    live: set && valuesOf(set),
    diff: (values) => [...fix(values, add, false), ...fix(add(values), () => addresses, true)],
    create: (call) => write(project, place, add, call),
    update: (values, diff, call) => Promise.all(diff(values).map(({ edit }) => write(project, place, edit, call))),
  };
  return { wanted: [record], managesDns: true };
}

/** `endpoint` is the record's. Where it is missing or only a hash, every zone is searched. */
export async function listDnsRecords(
  project: Project,
  endpoint: string | undefined,
  options: CallOptions,
): Promise<LiveDnsRecord[]> {
  if (endpoint !== undefined && isIP(endpoint)) return [];
  const zones = await primaryZones(project, options);
  const searched = endpoint?.includes('.') ? zones.filter((zone) => placeOf(endpoint, [zone])) : zones;
  const found = searched.map(async (zone) => {
    const sets = await project.api.list('rrsets', { label_selector: project.selector }, options, `/zones/${zone.id}`);
    return sets
      .filter((set) => isOurs(project, set))
      .map(({ name, protection }): LiveDnsRecord => {
        const place = { zone, name };
        return {
          kind: 'DNS record',
          id: 'A',
          name: fullName(place),
          labels: {},
          isProtected: protection?.change,
          place,
        };
      });
  });
  return (await Promise.all(found)).flat();
}

export function removeDnsRecord(project: Project, { place }: LiveDnsRecord, options: CallOptions): Promise<void> {
  return write(project, place, () => [], options);
}

async function primaryZones({ api }: Project, options: CallOptions): Promise<DnsZone[]> {
  return (await api.list('zones', {}, options)).filter(({ mode }) => mode === 'primary');
}

function placeOf(endpoint: string, zones: readonly DnsZone[]): Place | undefined {
  const host = endpoint.toLowerCase().replace(/\.$/, '');
  const [zone] = zones
    .filter(({ name }) => `.${host}`.endsWith(`.${name}`))
    .sort((a, b) => b.name.length - a.name.length);
  return zone && { zone, name: host.slice(0, -zone.name.length - 1) || '@' };
}

function fullName({ zone, name }: Place): string {
  return name === '@' ? zone.name : `${name}.${zone.name}`;
}

/** The A records of the name, or the CNAME that rules them out. */
async function recordSetAt({ api }: Project, { zone, name }: Place, options: CallOptions) {
  const sets = await api.list('rrsets', { name }, options, `/zones/${zone.id}`);
  return sets.find((set) => set.name === name && ['A', 'CNAME'].includes(set.type));
}

function isOurs(project: Project, set: RecordSet): boolean {
  return set.type === 'A' && project.owns(set);
}

function valuesOf(set: RecordSet | undefined): string[] {
  return set?.records.map(({ value }) => value) ?? [];
}

function sameValues(a: readonly string[], b: readonly string[]): boolean {
  return a.toSorted().join() === b.toSorted().join();
}

/** Reads before every attempt, so that it never overwrites a set that has become someone else's. */
function write(project: Project, place: Place, edit: Edit, options: CallOptions): Promise<void> {
  const about = `DNS record ${fullName(place)}`;
  return withRetries(async () => {
    const live = await recordSetAt(project, place, options);
    if (live && !isOurs(project, live)) {
      const hint = 'Run the same command again: it leaves that record to you.';
      throw new TaloskitError(`The ${about} lacks the label ${project.selector}.`, { code: 'conflict', hint });
    }
    const values = edit(valuesOf(live));
    if (sameValues(values, valuesOf(live))) return;
    const sending = project.api.send<Started>({ ...requestFor(project.cluster, place, live, values), about }, options);
    const reply = await (values.length > 0 ? sending : sending.catch(unlessMissing));
    if (reply) await project.actions.finish(reply, about, options);
  }, options);
}

function requestFor(cluster: string, place: Place, live: RecordSet | undefined, values: readonly string[]): Request {
  const [sets, records] = [`/zones/${place.zone.id}/rrsets`, values.map((value) => ({ value }))];
  const set = `${sets}/${place.name}/A`;
  if (values.length === 0) return { method: 'DELETE', path: set };
  if (live) return { method: 'POST', path: `${set}/actions/set_records`, body: { records } };
  const labels = ownerLabels({ cluster, role: 'endpoint' });
  return { method: 'POST', path: sets, body: { name: place.name, type: 'A', ttl: TTL_SECONDS, records, labels } };
}
