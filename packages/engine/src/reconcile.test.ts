import { expect, test } from '@jest/globals';
import { TaloskitError } from '@taloskit/core';
import { preview, reconcile } from './index.js';
import { intent, namesOf } from './testing/intents.js';

/** A world in which each wanted intent is planned until it has run. `log` tells what the engine did, in order. */
function world(wanted, { onRun = undefined, ...overrides } = {}) {
  const [log, made] = [[], new Set()];
  let lock;
  const store = {
    create: async (labels) => Boolean(log.push('lock') && (lock ??= { id: 'lock', labels })),
    read: async () => lock,
    renew: async () => true,
    remove: async () => void (log.push('unlock'), (lock = undefined)),
  };
  const planner = (observed) => ({
    intents: wanted.filter(({ work }) => !observed.includes(work)),
    alerts: ['Set the DNS records.'],
    async run({ work }, options) {
      await onRun?.(work, options);
      log.push(work);
      made.add(work);
    },
  });
  const reconciler = {
    observe: async () => (log.push('observe'), [...made]),
    planners: [planner],
    lockStores: () => [store],
    begin: async () => void log.push('begin'),
    finish: async () => void log.push('finish'),
    ...overrides,
  };
  return { log, made, reconciler };
}

test('it asks, locks, observes again, and runs phase by phase until nothing is left', async () => {
  const { log, reconciler } = world([intent('b', 'roll'), intent('a')]);
  const { changes, pending } = await reconcile(reconciler, { confirm: () => Boolean(log.push('confirm')) });
  expect(log.join(' ')).toBe('observe confirm lock observe begin a observe b observe finish unlock');
  expect([namesOf(changes), pending]).toEqual([['a', 'b'], []]);
});

test('with nothing to do it neither asks nor locks', async () => {
  const { log, reconciler } = world([]);
  await reconcile(reconciler, { confirm: () => Boolean(log.push('confirm')) });
  expect(log).toEqual(['observe']);
});

test('a preview and a declined plan change nothing', async () => {
  const { log, reconciler } = world([intent('a')]);
  expect(namesOf((await preview(reconciler)).plan.intents)).toEqual(['a']);
  await expect(reconcile(reconciler, { confirm: () => false })).rejects.toMatchObject({ code: 'aborted' });
  expect(log).toEqual(['observe', 'observe']);
});

test('a disruptive change that comes up while the question stands is asked for too', async () => {
  const wanted = [intent('a')];
  const { log, reconciler } = world(wanted);
  const confirm = ({ intents }) => intents.length === 1 && Boolean(wanted.push(intent('b', 'shrink', { impact: [] })));
  await expect(reconcile(reconciler, { confirm })).rejects.toMatchObject({ code: 'aborted' });
  expect(log.join(' ')).toBe('observe lock observe unlock');
});

test('what the policy holds comes back as pending', async () => {
  const { reconciler } = world([intent('a'), intent('b', 'roll', { impact: ['reboot'] })]);
  const { changes, pending } = await reconcile(reconciler, { disruptive: false });
  expect([namesOf(changes), namesOf(pending)]).toEqual([['a'], ['b']]);
});

test('a failure holds back what depends on it and every later phase, and frees the lock', async () => {
  const onRun = (work) => work === 'bad' && Promise.reject(new Error('No.'));
  const wanted = [intent('bad'), intent('next', 'provision', { after: ['bad'] }), intent('free'), intent('z', 'roll')];
  const { log, made, reconciler } = world(wanted, { onRun });
  const error = await reconcile(reconciler).catch((thrown) => thrown);
  expect([[...made], namesOf(error.unfinished), log.at(-1)]).toEqual([['free'], ['bad', 'next'], 'unlock']);
});

test('an interruption lists the later phases as unfinished too', async () => {
  const interruption = new AbortController();
  const wanted = [intent('a'), intent('b', 'provision', { after: ['a'] }), intent('c', 'roll')];
  const { reconciler } = world(wanted, { onRun: () => interruption.abort() });
  const error = await reconcile(reconciler, { signal: interruption.signal }).catch((thrown) => thrown);
  expect([error.code, namesOf(error.unfinished)]).toEqual(['aborted', ['b', 'c']]);
});

test('it stops when a change keeps being undone', async () => {
  const { log, reconciler } = world([intent('a')], { observe: async () => [] });
  await expect(reconcile(reconciler)).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining('create thing a'),
  });
  expect(log.filter((entry) => entry === 'a')).toHaveLength(3);
});

test('without a lock it acts on its first observation, and with `singleRound` on no later one', async () => {
  const { log, reconciler } = world([intent('a')], { lockStores: undefined, singleRound: true });
  await reconcile(reconciler);
  expect(log).toEqual(['observe', 'begin', 'a']);
});

test('an alert is reported once, unless the confirmed plan showed it', async () => {
  const noticesOf = async (options) => {
    const events = [];
    const { reconciler } = world([intent('a'), intent('b', 'roll')]);
    await reconcile(reconciler, { ...options, onProgress: (event) => events.push(event) });
    return events.filter(({ type }) => type === 'notice').map(({ message }) => message);
  };
  expect(await noticesOf({})).toEqual(['Set the DNS records.']);
  expect(await noticesOf({ confirm: () => true })).toEqual([]);
});

test('every observation is released, also when a planner throws', async () => {
  const [open, planners] = [new Set(), []];
  const { reconciler } = world([intent('a')]);
  const observe = async () => {
    const observed = await reconciler.observe();
    return (open.add(observed), observed);
  };
  const tracked = { ...reconciler, observe, release: (observed) => open.delete(observed) };
  await reconcile(tracked);
  planners.push(() => Promise.reject(new Error('No.')));
  await expect(reconcile({ ...tracked, planners })).rejects.toThrow('No.');
  expect(open.size).toBe(0);
});

test.each([
  [{ code: 'quota' }, ['repair', 'settle']],
  [{ code: 'unavailable', soldOut: true }, ['repair', 'settle']],
  [{ code: 'unavailable' }, ['repair']],
])('after a failure with %j, which is tried once, the run still does %j', async (details, expected) => {
  const others = [intent('repair', 'repair'), intent('settle', 'settle'), intent('roll', 'roll')];
  const tries = [];
  const onRun = (work) => {
    if (work === 'scarce' && tries.push(work)) throw new TaloskitError('No room.', details);
  };
  const { log, made, reconciler } = world(
    [intent('scarce'), intent('its', 'settle', { after: ['scarce'] }), ...others],
    { onRun },
  );

  const failure = { code: details.code, message: expect.stringMatching(/scarce: No room/) };
  await expect(reconcile(reconciler)).rejects.toMatchObject(failure);

  expect([[...made], tries.length, log.includes('finish')]).toEqual([expected, 1, false]);
});
