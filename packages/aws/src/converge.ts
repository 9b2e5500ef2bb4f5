// Every write ends by reading its own effect back, which is why a later observation sees it despite lag.
import { randomUUID } from 'node:crypto';
import { NotYet, TaloskitError, hasCode, isTransient, retry, type CallOptions } from '@taloskit/core';
import { mayPassLater } from './api.js';
import { hasServiceCode, isNotFound, isThrottled } from './errors.js';
import type { Region } from './region.js';
import { remove } from './removal.js';
import { isEnding, type Kind, type Resource, type ResourceOf } from './resources.js';
import type { Fix, Goal, Wanted } from './wanted.js';

/** A repeated creation of these makes a second one. */
const UNGUARDED: readonly Kind[] = ['network', 'gateway', 'address'];
const TAKES_TOKEN: readonly Kind[] = ['route table', 'interface', 'server'];
/** About 15 seconds. */
const LOOKS_AFTER_LOST_REPLY = 5;

/** The name or address is held, as a rule by our own earlier request. */
const TAKEN =
  /^(InvalidSubnet\.Conflict|InvalidGroup\.Duplicate|Invalid(IPAddress|NetworkInterface)\.InUse|Duplicate(LoadBalancer|TargetGroup)Name)$/;
/** A fix that an earlier request has made already, unless something else is in its way. */
const MADE_ALREADY =
  /^(InvalidPermission\.(Duplicate|NotFound)|RouteAlreadyExists|Resource\.AlreadyAssociated|CidrConflict|DuplicateListener|ListenerNotFound|InvalidTarget|IncorrectState)$/;
const READ_BACK_MS = 60_000;

/** Makes the resource, or finds that an earlier request did, and returns it once reads show it. */
export async function create<K extends Kind>(
  region: Region,
  wanted: Wanted<K>,
  options: CallOptions,
): Promise<ResourceOf<K>> {
  const id = await sendCreation(region, wanted, options);
  const [own, twin] = await region.watch(
    wanted,
    (found) => {
      const own = found.find((item) => item.id === id);
      const twin = found.find((item) => item !== own && !isEnding(item) && item.vpcId === own?.vpcId);
      return own
        ? [own, wanted.kind === 'network' ? found.find((item) => item !== own) : twin]
        : new NotYet('not listed yet');
    },
    options,
  );
  if (!twin) return own;
  // Reads that show ours also show what a killed run made before it. The older may be in use, so ours goes.
  await remove(region, own as Resource, options);
  return twin;
}

function sendCreation<K extends Kind>(region: Region, wanted: Wanted<K>, options: CallOptions): Promise<string> {
  const creation = wanted.create();
  const token = TAKES_TOKEN.includes(wanted.kind) && { ClientToken: randomUUID() };
  const request = { ...creation.request, input: { ...creation.request.input, ...token } };
  let mayExist = false;
  const attempt = async () => {
    const found = mayExist ? await lookForEarlier(region, wanted, options) : undefined;
    if (found) return found.id;
    try {
      const id = creation.idOf(await region.api.send(request, options));
      if (id) return id;
      throw new TaloskitError(`${request.action} gave no id.`, { code: 'unavailable', transient: true });
    } catch (error) {
      mayExist = (isTransient(error) && !isThrottled(error)) || hasServiceCode(error, TAKEN);
      throw error;
    }
  };
  return retry(attempt, { ...options, when: (error) => mayPassLater(error) || hasServiceCode(error, TAKEN) });
}

async function lookForEarlier<K extends Kind>(region: Region, wanted: Wanted<K>, options: CallOptions) {
  const attempts = UNGUARDED.includes(wanted.kind) ? LOOKS_AFTER_LOST_REPLY : 1;
  const absent = new TaloskitError(`No ${wanted.kind} ${wanted.name} is listed.`, { code: 'not-found' });
  const look = async (attempt: number) => {
    const found = (await region.look(wanted, options)).find((item) => !isEnding(item));
    if (!found && attempt < attempts) throw absent;
    return found;
  };
  return retry(look, { ...options, attempts, when: (error) => error === absent });
}

/** Sends the goal's fixes until reads show none left and nothing pending. */
export async function mend<K extends Kind>(
  region: Region,
  { goal, live }: { goal: Goal<K>; live: ResourceOf<K> },
  options: CallOptions,
): Promise<void> {
  const sent = new Set<string>();
  const unsent = (item: ResourceOf<K>) => (goal.fixes?.(item) ?? []).filter((fix) => !sent.has(JSON.stringify(fix)));
  const awaited = (item: ResourceOf<K>) => goal.fixes?.(item)[0]?.summary ?? goal.pending?.(item);
  const judge = (found: ResourceOf<K>[]) => {
    const item = found.find(({ id }) => id === live.id);
    if (!item) return new NotYet('not listed');
    const reason = awaited(item);
    return reason === undefined || unsent(item).length > 0 ? item : new NotYet(reason);
  };

  for (let current = live; awaited(current) !== undefined;) {
    let refusal: TaloskitError | undefined;
    for (const fix of unsent(current)) {
      refusal = (await sendFix(region, fix, options)) ?? refusal;
      sent.add(JSON.stringify(fix));
    }
    if (refusal) {
      // Either reads soon show the fix in place, or the refusal stands.
      const tried = new Set(goal.fixes?.(current).map((fix) => JSON.stringify(fix)));
      const stands = (item: ResourceOf<K>) => goal.fixes?.(item).some((fix) => tried.has(JSON.stringify(fix)));
      const { message } = refusal;
      await region
        .watch(
          goal,
          (found) => (found.some((item) => item.id === live.id && stands(item)) ? new NotYet(message) : true),
          {
            ...options,
            timeoutMs: READ_BACK_MS,
          },
        )
        .catch((error: unknown) => {
          throw hasCode(error, 'timeout') ? refusal : error;
        });
    }
    current = await region.watch(goal, judge, options);
  }
}

/** Returns the refusal if it may only mean that the fix is in place. */
async function sendFix(region: Region, { request }: Fix, options: CallOptions): Promise<TaloskitError | undefined> {
  const when = (error: unknown) =>
    !hasServiceCode(error, MADE_ALREADY) &&
    (isTransient(error) || isNotFound(error) || hasServiceCode(error, /^IncorrectInstanceState$/));
  try {
    await region.api.call(request, { ...options, when });
    return undefined;
  } catch (error) {
    if (hasServiceCode(error, MADE_ALREADY)) return error;
    throw error;
  }
}
