import { expect, test } from '@jest/globals';
import { nextSnapshotName, surplusSnapshots } from './snapshot-names.js';

const DAY = 24 * 3600_000;
const START = Date.UTC(2027, 0, 1);

function after(runs, existing = []) {
  return runs.reduce((names, [reason, at]) => {
    const name = nextSnapshotName(names, reason, START + at);
    const surplus = surplusSnapshots(names, name);
    return [...names.filter((it) => !surplus.includes(it)), name];
  }, existing);
}
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

test('the newest ten stay, and so does whatever has another name, as those of 0.1 do', () => {
  const others = ['awaiting-restore.snapshot', 'awaiting-wipe', '20261201T000000000Z-before-kubernetes.snapshot'];
  const left = after(
    times(30, (month) => ['before-upgrading-a', month * 30 * DAY]),
    others,
  );
  expect(left).toHaveLength(13);
  expect(left.slice(0, 4)).toEqual([...others, '20280823T000000000Z-before-upgrading-a.auto.snapshot']);
});

test.each([60_000, DAY])('runs that fail every %d ms never push out the snapshots from before', (interval) => {
  const good = after(times(8, (index) => [`before-removing-${index}`, index]));
  const left = after(
    times(500, (index) => [`before-upgrading-${index % 2}`, DAY + index * interval]),
    good,
  );
  expect(left).toHaveLength(15);
  expect(left.slice(0, 9)).toEqual([...good, '20270102T000000000Z-before-upgrading-0.auto.snapshot']);
});

test('a clock that was set back costs an older snapshot, not the new one', () => {
  const future = after(times(10, (index) => [`before-removing-${index}`, DAY + index]));
  expect(after([['now', 0]], future)).toEqual([...future.slice(1), '20270101T000000000Z-now.auto.snapshot']);
});
