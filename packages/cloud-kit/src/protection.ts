// A cloud's delete protection: honoured whoever set it, and lifted only if we did.
import { throwProblems, type CallOptions } from '@taloskit/core';
import { serverRef, type Objection } from '@taloskit/engine';
import { isNode, optionOf, type Blueprint, type BlueprintZone } from './blueprint.js';
import { LABELS } from './labels.js';
import type { Network } from './networks.js';
import type { Task } from './reconciler.js';
import type { Resource } from './resources.js';

export type Protectable = Pick<Resource, 'kind' | 'id' | 'name' | 'region'>;

export interface ProtectionApi<Live> {
  /** Where people turn it off, such as "the Acme console". */
  readonly place: string;
  /** Asked of a server just before it is taken apart, and of what is "unlisted" if it is to go. False if it is gone. */
  read(resource: Protectable, options: CallOptions): Promise<boolean>;
  write(server: Live, isProtected: boolean, options: CallOptions): Promise<unknown>;
  /** Sets the server's `LABELS.protected`, or removes it. */
  mark(server: Live, value: string | undefined, options: CallOptions): Promise<unknown>;
}

/** Values of `LABELS.protected`, a stored format. `changing` brackets our writes, so that a killed one is resumed. */
const MARKS = { ours: 'true', changing: 'changing', theirs: 'by-hand' } as const;

const markOf = (server?: Resource) => server?.labels[LABELS.protected];
const isOurs = (server?: Resource) => markOf(server) === MARKS.ours || markOf(server) === MARKS.changing;

const LIFT_OURS =
  'set `protected: false` on it, with the node still in the spec, and run `taloskit apply --infra-only`';

/** Without labels, it is not known whose the protection is. */
export function protectionObjection(
  { place }: Pick<ProtectionApi<never>, 'place'>,
  resource: Protectable & Partial<Resource>,
): Objection {
  const { kind, label = kind, name, labels } = resource;
  const reason = `The ${label} ${name} is protected.`;
  if (!labels) return { reason, hint: `If the spec protects it, ${LIFT_OURS}. Otherwise turn that off in ${place}.` };
  if (isOurs({ ...resource, labels })) return { reason, hint: `To let it go, ${LIFT_OURS} first.` };
  return { reason, hint: `Turn its protection off in ${place}: taloskit lifts only its own.` };
}

/** Why it must not be deleted. It costs a request only for what is "unlisted". */
export async function protectionObjections<Live extends Resource>(
  api: ProtectionApi<Live> | undefined,
  resource: Live,
  options: CallOptions,
): Promise<Objection[]> {
  const { isProtected, unused } = resource;
  if (!api || !isProtected || unused === 'ending') return [];
  return isProtected === true || (await api.read(resource, options)) ? [protectionObjection(api, resource)] : [];
}

/** For a cloud that has none. */
export function refuseProtection(provider: string, blueprints: readonly Blueprint[]): void {
  const specs = blueprints.flatMap(({ servers }) => servers.filter((spec) => spec.protected));
  const message = `is set, but ${provider} has no delete protection; remove it`;
  const problems = specs.map((spec) => ({ path: `${spec.zone}.${optionOf(spec)}.protected`, message }));
  throwProblems(`The set-up of ${provider}`, problems);
}

/** Brings the nodes' protection in line with the spec. Those in `replaced` are not given any: their successors are. */
export function protectionTasks<Live extends Resource>(
  api: ProtectionApi<Live>,
  { servers, live }: Network<BlueprintZone, Live>,
  replaced: ReadonlySet<string>,
): Task[] {
  return servers.filter(isNode).flatMap(({ name, zone, ...spec }): Task[] => {
    const found = live.find('server', name);
    const task = (summary: string, work: typeof protect<Live>): Task => ({
      ref: { kind: 'protection', name },
      phase: 'provision',
      action: 'update',
      impact: 'none',
      zone,
      summary,
      after: [serverRef(name)],
      // Looked up anew, as it may have been made since.
      run: (options) => work(api, live.find('server', name) as Live, options),
    });
    if (spec.protected) return isSettled(found) || replaced.has(name) ? [] : [task('turn it on', protect)];
    if (markOf(found) === undefined) return [];
    if (!isOurs(found) || !found?.isProtected) return [task('leave it as it was set by hand', forget)];
    return [{ ...task('turn it off', lift), impact: [], wholesale: `the protection of ${name}` }];
  });
}

/** Where the protection is unlisted, the mark stands in for it, so that a plan needs no request for each server. */
function isSettled(server: Resource | undefined): boolean {
  if (!server?.isProtected || markOf(server) === MARKS.changing) return false;
  return server.isProtected === true || markOf(server) !== undefined;
}

async function protect<Live extends Resource>(api: ProtectionApi<Live>, server: Live, options: CallOptions) {
  if (!isOurs(server) && (await api.read(server, options))) return api.mark(server, MARKS.theirs, options);
  await api.mark(server, MARKS.changing, options);
  await api.write(server, true, options);
  return api.mark(server, MARKS.ours, options);
}

async function lift<Live extends Resource>(api: ProtectionApi<Live>, server: Live, options: CallOptions) {
  await api.mark(server, MARKS.changing, options);
  await api.write(server, false, options);
  return forget(api, server, options);
}

function forget<Live extends Resource>(api: ProtectionApi<Live>, server: Live, options: CallOptions) {
  return api.mark(server, undefined, options);
}
