import { expect, test } from '@jest/globals';
import { removals } from './reconciler.js';
import { live } from './testing/fixtures.js';

test.each([
  [{ kind: 'server', role: 'worker' }, ['data-loss']],
  [{ kind: 'volume', holdsData: true }, ['data-loss']],
  [{ kind: 'server', role: 'router' }, ['outage']],
  [{ kind: 'load balancer' }, ['outage'], 'the load balancer demo-r-1-it'],
  [{ kind: 'load balancer', unused: 'duplicate' }, []],
  [{ kind: 'address' }, []],
  [{ kind: 'server', role: 'successor', isBlank: true }, 'none'],
])('deleting %j has the impact %j', (facts, impact, wholesale = undefined) => {
  const resource = { ...live(facts.kind, 'it'), ...facts };
  const [task] = removals({ dependencies: {} }, [resource], { phase: 'cleanup', networkOf: (zone) => zone });
  expect([task.impact, task.wholesale]).toEqual([impact, wholesale]);
});
