// Every write ends by reading its own effect back, which is why a later observation sees it despite lag.
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { NotYet, TaloskitError, isTransient, retry, type CallOptions } from '@taloskit/core';
import { hasServiceCode, isThrottled, mayPassLater } from './errors.js';
import type { Fix, Goal, Recipe } from './recipe.js';
import { Region } from './region.js';
import { remove } from './removal.js';
import { isEnding, type Kind, type Resource, type ResourceOf } from './resources.js';

/** A repeated creation of these makes a second one. */
const UNGUARDED: readonly Kind[] = ['network', 'gateway', 'address'];
const TAKES_TOKEN: readonly Kind[] = ['route table', 'interface', 'server'];
/** About 15 seconds. */
const READS_AFTER_LOST_REPLY = 5;

/** The name or address is held, as a rule by our own earlier request. */
const TAKEN =
  /^(InvalidSubnet\.Conflict|InvalidGroup\.Duplicate|Invalid(IPAddress|NetworkInterface)\.InUse|Duplicate(LoadBalancer|TargetGroup)Name)$/;
/** As a rule an earlier request made the fix already, or the resource is still busy with the one before. */
const CLASH =
  /^(InvalidPermission\.Duplicate|RouteAlreadyExists|Resource\.AlreadyAssociated|CidrConflict|InvalidVpc\.Range|DuplicateListener|InvalidTarget|Incorrect(Instance)?State)$/;

/** Makes the resource, or finds that an earlier request did, and returns it once reads show it. */
export async function create<K extends Kind>(
  region: Region,
  recipe: Recipe<K>,
  options: CallOptions,
): Promise<ResourceOf<K>> {
  const id = await sendCreation(region, recipe, options);
  const outcomeOf = (found: ResourceOf<K>[]) => {
    const own = found.find((item) => item.id === id);
    const isTwin = (item: ResourceOf<K>) => UNGUARDED.includes(recipe.kind) || item.vpcId === own?.vpcId;
    const twin = found.find((item) => item !== own && !isEnding(item) && isTwin(item));
    return own ? { own, twin } : new NotYet('not listed yet');
  };
  const { own, twin } = await region.watch({ ...recipe, brief: true }, outcomeOf, options);
  if (!twin) return own;
  // Reads that show ours also show what a killed run made before it. The older may be in use, so ours goes.
  await remove(region, own as Resource, options);
  return twin;
}

function sendCreation<K extends Kind>(region: Region, recipe: Recipe<K>, options: CallOptions): Promise<string> {
  const creation = recipe.create();
  const token = TAKES_TOKEN.includes(recipe.kind) && { ClientToken: randomUUID() };
  const request = { ...creation.request, input: { ...creation.request.input, ...token } };
  let mayExist = false;
  const attempt = async () => {
    const found = mayExist ? await findEarlier(region, recipe, options) : undefined;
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

async function findEarlier<K extends Kind>(region: Region, recipe: Recipe<K>, options: CallOptions) {
  const attempts = UNGUARDED.includes(recipe.kind) ? READS_AFTER_LOST_REPLY : 1;
  const absent = new TaloskitError(`No ${recipe.kind} ${recipe.name} is listed.`, { code: 'not-found' });
  const find = async (attempt: number) => {
    const found = (await region.read({ ...recipe, brief: true }, options)).find((item) => !isEnding(item));
    if (!found && attempt < attempts) throw absent;
    return found;
  };
  return retry(find, { ...options, attempts, when: (error) => error === absent });
}

/** Sends the goal's fixes until reads show none left and nothing pending. */
export async function update<K extends Kind>(
  region: Region,
  { goal, live }: { goal: Goal<K>; live: ResourceOf<K> },
  options: CallOptions,
): Promise<void> {
  const sent = new Set<string>();
  const unsent = (item: ResourceOf<K>) => (goal.diff?.(item) ?? []).filter((fix) => !sent.has(JSON.stringify(fix)));
  const awaited = (item: ResourceOf<K>) => goal.diff?.(item)[0]?.summary ?? goal.pending?.(item);
  const outcomeOf = (found: ResourceOf<K>[]) => {
    const item = found.find(({ id }) => id === live.id);
    if (!item) return new NotYet('not listed');
    const reason = awaited(item);
    return reason === undefined || unsent(item).length > 0 ? item : new NotYet(reason);
  };

  for (let current = live; awaited(current) !== undefined; current = await region.watch(goal, outcomeOf, options)) {
    for (const fix of unsent(current)) {
      await sendFix(region, { goal, id: live.id, fix }, options);
      sent.add(JSON.stringify(fix));
    }
  }
}

/** Before a repeat, it checks whether the fix is still needed. */
async function sendFix<K extends Kind>(
  region: Region,
  { goal, id, fix }: { goal: Goal<K>; id: string; fix: Fix },
  options: CallOptions,
): Promise<void> {
  const attempt = async (count: number) => {
    const live = count > 1 ? (await region.read(goal, options)).find((item) => item.id === id) : undefined;
    if (live && !goal.diff?.(live).some((needed) => isDeepStrictEqual(needed, fix))) return;
    await region.api.send(fix.request, options);
  };
  await retry(attempt, { ...options, when: (error) => mayPassLater(error) || hasServiceCode(error, CLASH) });
}
