import { describe, expect, test } from '@jest/globals';
import { Approvals, allowedRound, holdBack } from './consent.js';
import { intent, namesOf, planOf } from './testing/intents.js';

describe('a run that may not disrupt', () => {
  const held = (intents, more = {}) => namesOf(holdBack(planOf(intents, more), { disruptive: false }).pending);

  test.each([undefined, [], ['reboot']])('holds an intent whose impact is %j', (impact) => {
    expect(held([intent('a', 'settle', { impact }), intent('b', 'settle')])).toEqual(['a']);
  });

  test('goes by the impact, whatever the change is called', () => {
    const deletion = (name, impact) => intent(name, 'settle', { action: 'delete', kind: 'cordon', impact });
    expect(held([deletion('a', []), deletion('b', 'none')])).toEqual(['a']);
  });

  test('holds a whole intent for one disruptive part', () => {
    const parts = [intent('added'), intent('pruned', 'settle', { action: 'delete', impact: [] })];
    expect(held([intent('manifests', 'settle', { parts })])).toEqual(['added', 'pruned']);
  });

  test('holds all that depends on what is held', () => {
    const chain = [intent('b', 'settle', { after: ['a'] }), intent('c', 'settle', { after: ['b'] })];
    expect(held([intent('a', 'provision', { impact: [] }), ...chain, intent('d', 'settle')])).toEqual(['a', 'b', 'c']);
  });

  test('neither cleans up nor records a finish while earlier work is held', () => {
    const late = [intent('trim', 'cleanup'), intent('version', 'finish')];
    expect(held([intent('node', 'shrink', { impact: ['data-loss'] }), ...late])).toEqual(['node', 'trim', 'version']);
    expect(held(late)).toEqual([]);
  });

  test('does not prepare for what it holds', () => {
    const intents = [intent('pull', 'roll', { action: 'check' }), intent('a', 'roll', { impact: [], after: ['pull'] })];
    expect(holdBack(planOf(intents), { disruptive: false }).intents).toEqual([]);
  });

  test('holds what may have taken an unknown node down', () => {
    const intents = [intent('config', 'settle', { needsEveryNode: true })];
    expect(held(intents, { unknown: [{ name: 'worker', reason: 'silent' }] })).toEqual(['config']);
    expect(held(intents)).toEqual([]);
  });
});

test('a run that does not wait for nodes ends where only waits, and what follows them, are left', () => {
  const waits = [
    intent('node', 'settle', { action: 'check', waitsForNode: true }),
    intent('cordon', 'settle', { after: ['node'] }),
    intent('etcd', 'settle', { action: 'check' }),
  ];
  expect(allowedRound(planOf(waits), { waitForNodes: false })).toEqual([]);
  expect(namesOf(allowedRound(planOf([intent('a'), ...waits]), { waitForNodes: false }))).toEqual(['a', 'etcd']);
  expect(allowedRound(planOf(waits), {})).toHaveLength(3);
});

describe('after a plan was confirmed', () => {
  const update = (name, impact, more = {}) => intent(name, 'roll', { action: 'update', impact, ...more });
  const confirmed = [intent('new', 'provision', { kind: 'server' }), update('live', 'none'), update('old', ['reboot'])];

  test.each([
    ['the same disruptive change', update('old', ['reboot']), false],
    ['another harmless change', update('other', 'none'), false],
    ['a reboot of a server that the run made', update('talos', ['reboot'], { server: 'new' }), false],
    ['a reboot of any other server', update('talos', ['reboot'], { server: 'old' }), true],
    ['a change that was harmless, and now is not', update('live', ['reboot']), true],
    ['a worse impact', update('old', ['data-loss']), true],
    ['another action', update('old', ['reboot'], { action: 'delete' }), true],
  ])('%s', async (_, next, isAsked) => {
    const approvals = new Approvals();
    await approvals.require(planOf(confirmed), () => true);
    const refusal = await approvals.require(planOf([next]), () => false).catch(({ code }) => code);
    expect(refusal).toBe(isAsked ? 'aborted' : undefined);
  });
});
