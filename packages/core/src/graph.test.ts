import { setImmediate as turn } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { forAll } from '../../../test/support/properties.js';
import { TaloskitError, change, changesOf, runSteps } from './index.js';

const step = (name, after = [], run = async () => {}, action = 'create') => ({
  change: change({ id: name, action, kind: 'server', name }),
  after,
  run,
});
const namesOf = (changes) => changes.map(({ name }) => name).sort();

/** Nodes that depend on earlier ones only, and the same nodes in any order. */
const graphs = fc
  .array(fc.record({ picks: fc.array(fc.nat(), { maxLength: 3 }), turns: fc.nat(3), fails: fc.nat(4) }), {
    minLength: 1,
  })
  .map((nodes) =>
    nodes.map(({ picks, turns, fails }, index) => ({
      name: `n${index}`,
      after: index === 0 ? [] : picks.map((pick) => `n${pick % index}`),
      turns,
      fails: fails === 0,
    })),
  )
  .chain((nodes) => fc.tuple(fc.constant(nodes), fc.shuffledSubarray(nodes, { minLength: nodes.length })));

async function runGraph(nodes) {
  const log = [];
  const steps = nodes.map(({ name, after, turns, fails }) =>
    step(name, after, async () => {
      log.push(`start ${name}`);
      for (let left = turns; left > 0; left--) await turn();
      if (fails) throw new Error('Broken.');
      log.push(`end ${name}`);
    }),
  );
  return { log, error: await runSteps(steps).catch((error) => error) };
}

describe('runSteps', () => {
  test('runs each step once, after its dependencies have ended', () =>
    forAll(graphs, async ([, nodes]) => {
      const { log, error } = await runGraph(nodes.map((node) => ({ ...node, fails: false })));
      expect(error).toBeUndefined();
      expect(log.toSorted()).toEqual(nodes.flatMap(({ name }) => [`start ${name}`, `end ${name}`]).sort());
      for (const { name, after } of nodes) {
        for (const id of after) expect(log.indexOf(`end ${id}`)).toBeLessThan(log.indexOf(`start ${name}`));
      }
    }));

  test('a failure holds back exactly what depends on it', () =>
    forAll(graphs, async ([inOrder, nodes]) => {
      const [started, unfinished] = [[], []];
      for (const { name, after, fails } of inOrder) {
        const isHeld = after.some((id) => unfinished.includes(id));
        if (!isHeld) started.push(`start ${name}`);
        if (isHeld || fails) unfinished.push(name);
      }
      const { log, error } = await runGraph(nodes);
      expect(log.filter((line) => line.startsWith('start')).sort()).toEqual(started.sort());
      expect(namesOf(error?.unfinished ?? [])).toEqual(unfinished.sort());
      expect(log.filter((line) => line.startsWith('end'))).toHaveLength(nodes.length - unfinished.length);
    }));

  test('a step waits for neither an unrelated step nor one that is not in the run', async () => {
    let release;
    const blocked = new Promise((resolve) => (release = resolve));
    const steps = [step('slow', [], () => blocked), step('a', ['absent']), step('b', ['a'], async () => release())];
    await expect(runSteps(steps)).resolves.toBeUndefined();
  });

  test("the error names each failure, and keeps the first one's codes and hint", async () => {
    const cause = new TaloskitError('Sold out.', { code: 'unavailable', serviceCode: 'gone', hint: 'Try another.' });
    const events = [];
    const onProgress = ({ type, change }) => events.push(`${type} ${change?.name ?? ''}`);
    await expect(
      runSteps([step('a', [], () => Promise.reject(cause)), step('b', ['a'])], { onProgress }),
    ).rejects.toMatchObject({
      message: 'Could not create server a: Sold out.\nUnfinished: create server a, create server b.',
      code: 'unavailable',
      serviceCode: 'gone',
      hint: 'Try another.',
    });
    expect(events).toEqual(['scheduled ', 'started a', 'failed a']);
  });

  test('an abort reaches running steps, starts no others, and lists what is unfinished', async () => {
    const interruption = new AbortController();
    const started = [];
    const untilAborted = ({ signal }) => new Promise((_, reject) => (signal.onabort = () => reject(new Error('Cut.'))));
    const steps = [
      step('running', [], untilAborted),
      step('done', [], async () => interruption.abort()),
      step('next', ['done'], async () => started.push('next')),
    ];
    const error = await runSteps(steps, { signal: interruption.signal }).catch((error) => error);
    expect(error).toMatchObject({ code: 'aborted', message: expect.not.stringContaining('Cut.') });
    expect(namesOf(error.unfinished)).toEqual(['next', 'running']);
    expect(started).toEqual([]);
  });

  test.each([
    ['a cycle', [step('a', ['b']), step('b', ['a'])], 'depends on itself'],
    ['a repeated id', [step('a'), step('a')], 'share an id'],
  ])('%s is refused before anything runs', async (_, steps, message) => {
    let ran = false;
    await expect(runSteps([step('free', [], async () => (ran = true)), ...steps])).rejects.toThrow(message);
    expect(ran).toBe(false);
  });
});

test("a plan shows a step's parts, each once, and no mere waits", () => {
  const parts = [step('a').change, step('b').change];
  expect(namesOf(changesOf([step('a'), { ...step('both'), parts }, step('wait', [], undefined, 'check')]))).toEqual([
    'a',
    'b',
  ]);
});
