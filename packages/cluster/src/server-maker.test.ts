import { expect, test } from '@jest/globals';
import { serverMaker } from './server-maker.js';

const ref = (name) => ({ kind: name.includes('-') ? 'server' : 'thing', name });

/** A cloud that lacks these, each given as `[name, zone, ...needs]`. Names with a hyphen are servers, and `port` disturbs. */
function cloudLacking(...missing) {
  const made = [];
  const replan = async () => [
    {
      observed: made.map(ref),
      intents: missing
        .filter(([name]) => !made.includes(name))
        .map(([name, zone, ...needs]) => ({
          ref: ref(name),
          zone,
          phase: 'provision',
          impact: name === 'port' ? ['outage'] : 'none',
          after: needs.map(ref),
        })),
      run: async (intent) => made.push(intent.ref.name),
    },
  ];
  return { made, control: serverMaker(replan) };
}

test('workers that are made again together build their image once, and nothing else', async () => {
  const { made, control } = cloudLacking(
    ['image'],
    ['worker-1', 'a', 'image'],
    ['worker-2', 'a', 'image'],
    ['worker-3', 'a'],
  );
  await Promise.all(['worker-1', 'worker-2'].map((name) => control.recreate({ name, role: 'worker', zone: 'a' }, {})));
  expect(made.sort()).toEqual(['image', 'worker-1', 'worker-2']);
});

test("a router comes back with its own zone's plumbing, as far as that is harmless", async () => {
  const { made, control } = cloudLacking(
    ['router-a', 'a', 'firewall'],
    ['firewall', 'a'],
    ['route', 'a'],
    ['port', 'a'],
    ['other', 'b'],
  );
  await control.recreate({ name: 'router-a', role: 'router', zone: 'a' }, {});
  expect(made).toEqual(['firewall', 'router-a', 'route']);
});
