import { spawnSync } from 'node:child_process';
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { LABEL_VALUE } from '@taloskit/core';
import { withLock } from './index.js';

const options = { timeScale: 0.001 };

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] }));
afterEach(() => void jest.useRealTimers());

function memoryStore(labels = undefined) {
  let made = 0;
  const store = {
    lock: labels && { id: 'theirs', labels },
    async create(labels) {
      if (store.lock) return false;
      store.lock = { id: String(++made), labels };
      return true;
    },
    read: async () => store.lock,
    async renew(id, labels) {
      if (store.lock?.id !== id) return false;
      store.lock = { id, labels };
      return true;
    },
    async remove(id, { signal }) {
      signal?.throwIfAborted();
      if (store.lock?.id === id) store.lock = undefined;
    },
  };
  return store;
}

const run = (...stores) => withLock(stores, options, async () => 'worked');

/** A run whose work goes on until it is aborted or `end` is called. */
function hold(store, extra = {}) {
  return new Promise((started, failed) => {
    const work = ({ signal }) =>
      new Promise((finish, stop) => {
        signal.onabort = () => stop(signal.reason);
        started({ signal, ended, end: () => (finish(), ended) });
      });
    const ended = withLock([store], { ...options, ...extra }, work).catch((error) => (failed(error), error));
  });
}

/** A store that holds the lock of a run which this process has not seen end. */
async function heldBy(details) {
  const store = memoryStore();
  const labels = await withLock([store], options, async () => store.lock.labels);
  const theirs = Object.entries({ run: 'other', ...details }).map(([key, value]) => [
    `lock.taloskit/${key}`,
    String(value),
  ]);
  return memoryStore({ ...labels, ...Object.fromEntries(theirs) });
}

test('the lock has labels that a cloud accepts, and is released on success and on failure', async () => {
  const store = memoryStore();
  const labels = await withLock([store], options, async () => store.lock.labels);
  expect(Object.values(labels).filter((value) => !LABEL_VALUE.test(value))).toEqual([]);
  expect(store.lock).toBeUndefined();

  await expect(withLock([store], options, () => Promise.reject(new Error('Broken.')))).rejects.toThrow('Broken.');
  expect(store.lock).toBeUndefined();
  expect(jest.getTimerCount()).toBe(0);
});

test('of ten runs at once one proceeds, and the others say who holds the cluster', async () => {
  const store = memoryStore();
  const outcomes = await Promise.allSettled(Array.from({ length: 10 }, () => hold(store)));
  const refusal = { code: 'locked', message: expect.stringContaining(`process ${process.pid} on `) };
  expect(outcomes.flatMap(({ reason }) => reason ?? [])).toMatchObject(Array(9).fill(refusal));

  await outcomes.find(({ value }) => value).value.end();
  expect(await run(store)).toBe('worked');
});

test("a run that is refused by a second store releases the first, and leaves the other's lock", async () => {
  const [free, taken] = [memoryStore(), await heldBy({ machine: 'elsewhere' })];
  await expect(run(free, taken)).rejects.toMatchObject({ code: 'locked' });
  expect([free.lock, taken.lock.id]).toEqual([undefined, 'theirs']);
});

test('a run knows its own lock when a lost reply makes the repeat say "taken"', async () => {
  const store = memoryStore();
  const { create } = store;
  store.create = (labels) => create(labels).then(() => create(labels));
  expect(await run(store)).toBe('worked');
  expect(store.lock).toBeUndefined();
});

test("a dead process's lock is taken at once, but only on its own machine", async () => {
  const { pid } = spawnSync(process.execPath, ['--version']);
  expect(await run(await heldBy({ pid }))).toBe('worked');
  await expect(run(await heldBy({ pid, machine: 'elsewhere' }))).rejects.toMatchObject({ code: 'locked' });
});

test("another machine's lock lapses after two minutes without renewal", async () => {
  const store = await heldBy({ machine: 'elsewhere', host: 'laptop', pid: 42 });
  await jest.advanceTimersByTimeAsync(119_000);
  await expect(run(store)).rejects.toThrow('process 42 on laptop, last heard from 1m59s ago');
  await jest.advanceTimersByTimeAsync(2000);
  expect(await run(store)).toBe('worked');
});

test('a lock that only looks old, as its holder has a slow clock, is not taken', async () => {
  const store = await heldBy({ machine: 'elsewhere', renewed: 1000 });
  const onProgress = () => store.renew('theirs', { ...store.lock.labels, 'lock.taloskit/renewed': '21000' });
  await expect(withLock([store], { ...options, onProgress }, async () => 'worked')).rejects.toMatchObject({
    code: 'locked',
  });
  expect(await run(await heldBy({ machine: 'elsewhere', renewed: 'garbled' }))).toBe('worked');
});

test('a long run keeps its lock by renewing it', async () => {
  const store = memoryStore();
  const { signal, end } = await hold(store);
  await jest.advanceTimersByTimeAsync(3_600_000);
  await expect(run(store)).rejects.toMatchObject({ code: 'locked' });
  expect(signal.aborted).toBe(false);
  await end();
});

test("a lock that was taken over aborts the work, and the new holder's stays", async () => {
  const store = memoryStore();
  const { ended } = await hold(store);
  store.lock = { id: 'theirs', labels: {} };
  await jest.advanceTimersByTimeAsync(20_000);
  expect(await ended).toMatchObject({ code: 'locked', message: expect.stringContaining('taken over') });
  expect(store.lock.id).toBe('theirs');
});

test.each([
  ['fail', () => Promise.reject(new Error('Down.'))],
  ['hang', () => new Promise(() => {})],
])('if renewals %s, the work goes on for a while and is aborted before the lock can lapse', async (_, renew) => {
  const { signal, ended } = await hold(Object.assign(memoryStore(), { renew }));
  await jest.advanceTimersByTimeAsync(60_000);
  expect(signal.aborted).toBe(false);
  await jest.advanceTimersByTimeAsync(59_000);
  expect(signal.aborted).toBe(true);
  expect(await ended).toMatchObject({ code: 'locked', message: expect.stringContaining('could not be renewed') });
});

test('an interrupted run still releases', async () => {
  const [store, interruption] = [memoryStore(), new AbortController()];
  const { ended } = await hold(store, { signal: interruption.signal });
  interruption.abort();
  await ended;
  expect(store.lock).toBeUndefined();
});

test("a failed release is only a notice, and does not block this process's next run", async () => {
  const store = memoryStore();
  const events = [];
  const stuck = { ...store, remove: () => Promise.reject(new Error('Down.')) };
  expect(await withLock([stuck], { onProgress: (event) => events.push(event) }, async () => 'worked')).toBe('worked');
  expect(events).toEqual([{ type: 'notice', message: expect.stringContaining('could not be released') }]);
  expect(store.lock).toBeDefined();
  expect(await run(store)).toBe('worked');
});
