// The same cases run on the sandbox's etcd and on the real one. Where the two differ, the real one is right.
import { afterEach, describe, expect, test } from '@jest/globals';
import { describeWithJudges } from '../support/judges.js';
import { HEALTHY_AFTER_SECONDS, realMembers, simulatedMembers } from './support/etcd-members.js';

const OK = 'ok';
const UNHEALTHY = 'etcdserver: unhealthy cluster';
const NO_LEADER = 'etcdserver: no leader';
const NOT_FOUND = 'etcdserver: member not found';
const BEHIND = 'etcdserver: can only promote a learner member which is in sync with leader';
const BAD_LEADER = 'etcdserver: bad leader transferee';
const AFTER_A_WHILE = `ok, ${HEALTHY_AFTER_SECONDS} s or more after the last start`;

/** One cluster's life. A string is something that happens; a list is a case, a request, and its answer. */
const STORY = [
  ['the only member serves', 'write', OK],
  ['it cannot be removed', 'remove a', 'etcdserver: re-configuration failed due to not enough started members'],
  ['an unknown member cannot be removed', 'remove f', NOT_FOUND],
  ['nor promoted', 'promote f', NOT_FOUND],
  ['nor be given the lead', 'lead f', BAD_LEADER],
  ['a voter cannot be promoted', 'promote a', 'etcdserver: can only promote a learner member'],
  ['a learner is added', 'add b', OK],
  ['a peer URL is taken only once', 'add b', 'etcdserver: Peer URLs already exists'],
  ['a second learner is too many', 'add c', 'etcdserver: too many learner members in cluster'],
  ['a learner that has not started is not promoted', 'promote b', BEHIND],
  ['it does not count towards quorum', 'write', OK],
  ['it can be removed', 'remove b', OK],
  ['and its peer URL is free again', 'add b', OK],
  'start b',
  ['a running learner cannot lead', 'lead b', BAD_LEADER],
  ['it is promoted', 'promote b', OK],

  'stop b',
  ['1 of 2 voters has no quorum', 'write', NO_LEADER],
  ['without quorum nothing is added', 'add c', NO_LEADER],
  ['and not even the dead are removed', 'remove b', NO_LEADER],
  'start b',
  ['a voter that is back does not count as healthy at once', 'add c', AFTER_A_WHILE],
  ['quorum returns with it', 'write', OK],
  'start c',
  ['a third voter is promoted', 'promote c', OK],

  'settle',
  ['the lead moves to a voter', 'lead b', OK],
  'stop b',
  ['2 of 3 elect a new leader', 'write', OK],
  ['2 of 3 can move the lead', 'lead a', OK],
  ['2 of 3 take no learner', 'add d', UNHEALTHY],
  ['2 of 3 keep a live voter', 'remove c', UNHEALTHY],
  ['even one that asks to go', 'remove a', UNHEALTHY],
  'start b',
  ['3 of 3 take a learner', 'add d', OK],
  'start d',
  ['a fourth voter is promoted', 'promote d', OK],
  ['4 of 4 take a learner', 'add e', OK],
  'start e',
  ['a fifth voter is promoted', 'promote e', OK],

  'settle',
  'stop e',
  ['4 of 5 take a learner', 'add f', OK],
  'stop d',
  ['3 of 5 serve', 'write', OK],
  ['3 of 5 let a learner go', 'remove f', OK],
  ['3 of 5 take none', 'add f', UNHEALTHY],
  ['3 of 5 keep a live voter', 'remove c', UNHEALTHY],
  ['3 of 5 let a dead one go', 'remove e', OK],
  ['it cannot be removed twice', 'remove e', NOT_FOUND],
  ['3 of 4 take a learner', 'add f', OK],
  ['3 of 4 let a live voter go', 'remove c', OK],
  ['2 of 3 let a dead one go', 'remove d', OK],
  ['the lead moves between 2', 'lead b', OK],
  ['2 of 2 let their leader go', 'remove b', OK],
  ['the last one serves', 'write', OK],
];

/** What etcd says while it elects, catches up or waits for peers. Such a request changed nothing. */
const PASSING = /no leader|not leader|member leads|unhealthy|in sync|timed out|timeout|leader changed|proposal dropped/;
const MOST_TRIES = 150;

async function tell(etcd) {
  const answers = {};
  let startedAt;
  const act = async (words) => {
    const [verb, name] = words.split(' ');
    if (verb === 'start') startedAt = etcd.now();
    await (verb === 'settle' ? etcd.wait(HEALTHY_AFTER_SECONDS) : etcd[verb](name));
    return OK;
  };
  for (const step of STORY) {
    if (typeof step === 'string') {
      await act(step);
      continue;
    }
    const [title, request, expected] = step;
    let answer;
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      answer = await act(request).catch(({ message }) => message);
      if (answer === expected || !PASSING.test(answer)) break;
      await etcd.wait(0.2);
    }
    // Load can only make this longer. A timer may fire a little early.
    const hasWaited = etcd.now() - startedAt > HEALTHY_AFTER_SECONDS - 1;
    answers[title] = expected === AFTER_A_WHILE && answer === OK && hasWaited ? AFTER_A_WHILE : answer;
  }
  return answers;
}

function followsTheRules(startCluster) {
  const cases = STORY.filter(Array.isArray);
  let etcd;
  afterEach(() => etcd?.close());
  test(`answers ${cases.length} requests about its members`, async () => {
    etcd = await startCluster();
    expect(await tell(etcd)).toEqual(Object.fromEntries(cases.map(([title, , answer]) => [title, answer])));
  }, 300_000);
}

describe("the sandbox's etcd", () => followsTheRules(simulatedMembers));
describeWithJudges(['etcd'], 'real etcd', () => followsTheRules(realMembers));
