import { describe, expect, test } from '@jest/globals';
import { Approvals } from './approvals.js';
import { intent, planOf, ref } from './testing/intents.js';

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
    ['a reboot of a node that was unknown', update('talos', ['reboot'], { server: 'silent' }), false],
    ['a wipe of a node that was unknown', update('talos', ['data-loss'], { server: 'silent' }), true],
    ['what follows from an approved change', update('proxy', ['restart'], { follows: [ref('live')] }), false],
    ['a deletion that follows from one', update('proxy', [], { action: 'delete', follows: [ref('live')] }), true],
    ['a part of a disruptive whole', update('old', ['reboot'], { parts: [update('app', ['restart'])] }), false],
    ['a disruptive part of a harmless whole', update('live', 'none', { parts: [update('app', ['restart'])] }), true],
  ])('%s', async (_, next, isAsked) => {
    const approvals = new Approvals();
    await approvals.require(planOf(confirmed, { unknown: [{ name: 'silent' }] }), () => true);
    const refusal = await approvals.require(planOf([next]), () => false).catch(({ code }) => code);
    expect(refusal).toBe(isAsked ? 'aborted' : undefined);
  });
});

test('with nobody to ask, only the first plan is approved', async () => {
  const approvals = new Approvals();
  const reboot = (name) => planOf([intent(name, 'roll', { action: 'update', impact: ['reboot'] })]);
  await approvals.require(reboot('a'));
  await approvals.require(reboot('a'));
  await expect(approvals.require(reboot('b'))).rejects.toThrow('the approved plan lacked: update thing b.');
});
