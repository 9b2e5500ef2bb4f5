import { expect, test } from '@jest/globals';
import { change } from '@taloskit/core';
import { formatPlan } from './plan.js';

const config = (slot, to) =>
  change({ action: 'update', kind: 'config', name: `a-worker-${slot}`, zone: 'a', fields: [{ path: 'x', to }] });
const removal = (slot) =>
  change({ action: 'delete', kind: 'node', name: `a-worker-${slot}`, zone: 'a', impact: ['data-loss'] });

test('a plan folds equal updates, names each deletion, and passes no escape to the terminal', () => {
  const changes = [
    change({ action: 'create', kind: 'etcd', name: 'cluster' }),
    ...[10, 1, 2, 3].map((slot) => config(slot, '1')),
    config(4, '\u001b[2J'),
    ...[5, 6].map(removal),
  ];
  const cost = { pricedBy: 'Hetzner', currency: 'EUR', current: 30, planned: 20, unpriced: [] };
  const plan = { cluster: 'demo', changes, pending: [], unknown: [], notices: [], cost };

  expect(formatPlan(plan, (_, text) => text).split('\n')).toEqual([
    'a',
    '  ~ config  a-worker-{1..3,10}',
    '      x: (unset) -> 1',
    '  ~ config  a-worker-4',
    '      x: (unset) ->  [2J',
    '  - node    a-worker-5          [data loss]',
    '  - node    a-worker-6          [data loss]',
    '',
    'whole cluster',
    '  + etcd  cluster',
    '',
    'Hetzner cost: 20.00 EUR a month before VAT (-10.00).',
    'Plan for demo: 1 to create, 5 to update, 2 to delete.',
  ]);
});
