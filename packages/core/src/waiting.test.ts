import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { TaloskitError } from './errors.js';

// Pauses take no time, but move the clock.
let pauses;
jest.unstable_mockModule('node:timers/promises', () => ({
  async setTimeout(ms, _, { signal }) {
    signal?.throwIfAborted();
    pauses.push(ms);
    jest.setSystemTime(Date.now() + ms);
  },
}));
const { NotYet, formatDuration, pause, retry, waitFor, withDeadline } = await import('./waiting.js');

beforeEach(() => {
  pauses = [];
  jest.useFakeTimers();
});
afterEach(() => void jest.useRealTimers());

const busy = new TaloskitError('Busy.', { code: 'unavailable', transient: true });
const denied = new TaloskitError('Denied.', { code: 'forbidden' });

describe('retry', () => {
  test('repeats a transient error until the call succeeds', async () => {
    expect(await retry(async (attempt) => (attempt < 3 ? Promise.reject(busy) : attempt))).toBe(3);
  });

  test('gives up with the error after nine attempts, with pauses that double up to a minute', async () => {
    await expect(retry(() => Promise.reject(busy))).rejects.toBe(busy);
    const shares = [1, 2, 4, 8, 16, 32, 60, 60].map((seconds, index) => pauses[index] / (seconds * 1000));
    expect(pauses).toHaveLength(8);
    expect(shares.filter((share) => share < 0.75 || share > 1)).toEqual([]);
  });

  test.each([denied, new TypeError('A bug.')])('does not repeat %s', async (error) => {
    await expect(retry(() => Promise.reject(error))).rejects.toBe(error);
    expect(pauses).toEqual([]);
  });

  test('follows `when` and `attempts`', async () => {
    const call = jest.fn(() => Promise.reject(denied));
    await expect(retry(call, { attempts: 2, when: (error) => error === denied })).rejects.toBe(denied);
    expect(call).toHaveBeenCalledTimes(2);
  });

  test('an abort wins over the error that it caused, and no call starts after it', async () => {
    const interruption = new AbortController();
    const call = jest.fn(async () => {
      interruption.abort();
      throw busy;
    });
    await expect(retry(call, interruption)).rejects.toMatchObject({ code: 'aborted' });
    await expect(retry(call, interruption)).rejects.toMatchObject({ code: 'aborted' });
    expect(call).toHaveBeenCalledTimes(1);
  });
});

describe('waitFor', () => {
  const options = { timeoutMs: 90_000, hint: 'Look at it.' };

  test('polls through transient errors, reports each new reason once, and gives even a falsy value', async () => {
    const answers = [new NotYet('booting'), new NotYet('booting'), busy, false];
    const probe = async () => (answers[0] === busy ? Promise.reject(answers.shift()) : answers.shift());
    const messages = [];
    expect(await waitFor('a', probe, { ...options, onProgress: ({ message }) => messages.push(message) })).toBe(false);
    expect(messages).toEqual(['a: booting', 'a: Busy.']);
  });

  test('ends at a permanent error', async () => {
    await expect(waitFor('a', () => Promise.reject(denied), options)).rejects.toBe(denied);
  });

  test.each([1, 0.1])(
    'gives up at its limit with the last reason and the hint, at time scale %d',
    async (timeScale) => {
      await expect(
        waitFor('node a', async () => new NotYet('booting'), { ...options, timeScale }),
      ).rejects.toMatchObject({
        code: 'timeout',
        message: 'Gave up after 1m30s waiting for node a: booting',
        hint: 'Look at it.',
      });
      expect(pauses).toEqual(Array(45 / timeScale).fill(2000 * timeScale));
    },
  );
});

test('a pause is never a busy loop, and an abort keeps a reason of ours', async () => {
  await pause(1000, { timeScale: 1e-9 });
  expect(pauses).toEqual([20]);
  await expect(pause(1, { signal: AbortSignal.abort(denied) })).rejects.toBe(denied);
});

test('durations are rounded to seconds', () => {
  expect([400, 59_600, 61_000].map(formatDuration)).toEqual(['0s', '1m', '1m1s']);
});

describe('withDeadline', () => {
  beforeEach(() => void jest.useRealTimers());
  const late = new Error('late');
  const hanging = (signal) => new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  const within = (ms, signal = undefined) => ({ ms, signal, lateError: () => late });

  test("gives the caller's error when time runs out", async () => {
    await expect(withDeadline(hanging, within(1))).rejects.toBe(late);
  });

  test('never takes an interruption for a late answer', async () => {
    await expect(withDeadline(hanging, within(60_000, AbortSignal.timeout(1)))).rejects.toMatchObject({
      code: 'aborted',
    });
  });

  test("passes on the call's own failure", async () => {
    await expect(withDeadline(() => Promise.reject(new Error('own')), within(60_000))).rejects.toThrow('own');
  });
});
