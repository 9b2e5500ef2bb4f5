import { describe, expect, test } from '@jest/globals';
import { runSteps } from '@taloskit/core';
import { changeOf, inStages } from './intent.js';
import { assemble, nextRound } from './plan.js';
import { intent, namesOf, planOf, ref } from './testing/intents.js';

const run = async () => {};

describe('assembling proposals', () => {
  test('gives plain data in the order of the phases', () => {
    const { plan } = assemble([
      { intents: [intent('late', 'cleanup')], run },
      { intents: [intent('early', 'reserve')], notices: ['Note.'], run },
    ]);
    expect(namesOf(plan.intents)).toEqual(['early', 'late']);
    expect(JSON.parse(JSON.stringify(plan))).toEqual(plan);
  });

  test('hands each intent, even one read back from JSON, to its own planner, after what it depends on', async () => {
    const ran = [];
    const proposal = (owner, intents) => ({ intents, run: async ({ work }) => ran.push(`${owner} ${work}`) });
    const { plan, bind } = assemble([
      proposal('nodes', [intent('wait', 'settle', { after: ['server'] })]),
      proposal('cloud', [intent('server', 'provision', { action: 'replace' })]),
    ]);
    await runSteps(bind(JSON.parse(JSON.stringify(plan.intents)).reverse()));
    expect(ran).toEqual(['cloud server', 'nodes wait']);
  });

  test.each([
    ['is observed', { observed: [ref('b')] }],
    ['is planned in the same phase', { intents: [intent('b', 'settle')], run }],
    ['is planned in an earlier phase', { intents: [intent('b', 'reserve')], run }],
  ])('accepts a dependency that %s', (_, other) => {
    const { plan } = assemble([{ intents: [intent('a', 'settle', { after: ['b'] })], run }, other]);
    expect(namesOf(plan.intents)).toContain('a');
  });

  test.each([
    ['nothing knows', {}],
    ['is of another kind', { observed: [ref('b', 'other')] }],
    ['comes in a later phase', { intents: [intent('b', 'roll')], run }],
  ])('refuses a dependency that %s', (_, other) => {
    expect(() => assemble([{ intents: [intent('a', 'settle', { after: ['b'] })], run }, other])).toThrow(
      'thing/a depends on thing/b, which is neither planned nor observed.',
    );
  });

  test('refuses one thing planned twice, and intents with no way to run', () => {
    const proposal = { intents: [intent('a')], run };
    expect(() => assemble([proposal, proposal])).toThrow('planned twice');
    expect(() => assemble([{ intents: [intent('a')] }])).toThrow('cannot be run');
  });
});

describe('the next round', () => {
  const roundOf = (...phases) => nextRound(planOf(phases.map((phase) => intent(phase, phase))));

  test.each([
    [['reserve', 'provision', 'settle'], ['reserve']],
    [
      ['provision', 'repair', 'settle'],
      ['provision', 'repair'],
    ],
    [
      ['provision', 'settle', 'shrink'],
      ['provision', 'settle'],
    ],
    [['provision', 'roll'], ['provision']],
    [['record', 'shrink'], ['record']],
    [['shrink', 'roll', 'cleanup'], ['shrink']],
    [['cleanup', 'finish'], ['cleanup']],
    [[], []],
  ])('of %j is %j', (phases, expected) => {
    expect(namesOf(roundOf(...phases))).toEqual(expected);
  });

  test('writes the record before it makes anything', () => {
    expect(roundOf('record', 'reserve').map(({ after }) => after)).toEqual([[], [ref('record')]]);
  });
});

test('stages are chained over an empty one', () => {
  const intents = inStages([[intent('a'), intent('b')], [], [intent('c', 'provision', { after: ['x'] })]]);
  expect(intents.map(({ after }) => namesOf(after))).toEqual([[], [], ['x', 'a', 'b']]);
});

test("a label changes how a change is shown, and not the change's identity", () => {
  expect(changeOf(intent('a', 'roll', { label: 'router', impact: ['outage'] }))).toEqual({
    id: 'thing/a',
    action: 'create',
    kind: 'router',
    name: 'a',
    impact: ['outage'],
  });
});
