import { expect, test } from '@jest/globals';
import { Secret, runSteps } from '@taloskit/core';
import { planOf, stepsOf } from '../../../test/support/cloud-plan.js';
import { cloudDriver } from './driver.js';
import { RETIRING } from './labels.js';
import { live, zoneOf } from './testing/fixtures.js';

const BUILT = [live('network', ''), live('address', 'router'), live('server', 'router'), live('server', 'worker-1')];

/** A cloud of one zone with one worker, which logs when each write begins and ends. */
async function cloud(resources, { more = {}, teardown = undefined, options = {} } = {}) {
  const log = [];
  const write = async (line) => {
    log.push(`begin ${line}`);
    await new Promise(setImmediate);
    log.push(line);
  };
  const wanted = (network, kind, name, dependsOn = []) => ({
    kind,
    name,
    dependsOn,
    live: network.live.find(kind, name),
    body: new Secret('user data'),
    create: () => write(`create ${kind} ${name}`),
    update: (found, diff) => write(`update ${kind} ${name}: ${diff(found).map((fix) => fix.summary)}`),
    ...more[name],
  });
  const driver = cloudDriver(
    { cluster: 'demo', talos: { version: 'v1.13.9' }, zones: [zoneOf({ controlPlanes: 0 })] },
    {
      provider: 'acme',
      platform: {},
      dependencies: { server: ['address'], address: ['firewall'], firewall: ['network'] },
      list: async () => resources,
      check: async () => ({ operations: [] }),
      addresses: (network) => network.addresses.map(({ name }) => wanted(network, 'address', name)),
      async resources({ networks: [network] }) {
        const vpc = wanted(network, 'network', 'demo-r-1');
        return { wanted: [...network.servers.map(({ name }) => wanted(network, 'server', name, [vpc])), vpc] };
      },
      teardown: async () => teardown?.(wanted),
      remove: ({ id }) => write(`delete ${id}`),
    },
  );
  const view = await driver.observe(options);
  return {
    view,
    ...(await planOf(view, {}, {})),
    done: () => log.filter((line) => !line.startsWith('begin')),
    waited: (later, earlier) => log.includes(earlier) && log.indexOf(`begin ${later}`) > log.indexOf(earlier),
  };
}
const ids = (steps) => steps.map(({ change }) => `${change.action} ${change.kind} ${change.name}`);

test('addresses are reserved apart, and each resource is made after what it depends on', async () => {
  const { reserveSteps, steps, waited } = await cloud([]);
  expect(ids(reserveSteps)).toEqual(['create address demo-r-1-router']);

  await runSteps(steps);

  expect(waited('create server demo-r-1-worker-1', 'create network demo-r-1')).toBe(true);
  expect(waited('create server demo-r-1-worker-1', 'create server demo-r-1-router')).toBe(false);
});

test('what is as wanted plans nothing', async () => {
  expect(await cloud(BUILT)).toMatchObject({ reserveSteps: [], steps: [], cleanup: [], operations: [] });
});

test('a late fix waits for the clean-up, and comes before the deletions', async () => {
  const diff = () => [{ summary: 'open' }, { summary: 'close', late: true }];
  const { steps, cleanup, done, waited } = await cloud([...BUILT, live('firewall', 'old')], {
    more: { 'demo-r-1': { diff } },
  });

  await runSteps(steps);
  expect(done()).toEqual(['update network demo-r-1: open']);
  await runSteps(cleanup);
  expect(waited('delete firewall demo-r-1-old', 'update network demo-r-1: close')).toBe(true);
});

test('a server that is retiring, or assumed to be, is not mended', async () => {
  const more = { 'demo-r-1-worker-1': { diff: () => [{ summary: 'start it' }] } };
  const marked = BUILT.with(3, live('server', 'worker-1', { labels: RETIRING }));
  const options = { assumeRetiring: ['demo-r-1-worker-1'] };
  const plans = await Promise.all([cloud(BUILT, { more }), cloud(marked, { more }), cloud(BUILT, { more, options })]);
  expect(plans.map(({ steps }) => ids(steps))).toEqual([['update server demo-r-1-worker-1'], [], []]);
});

test('a node that the spec dropped is an operation, never a stray, and a server of no known role is neither', async () => {
  const { cleanup, operations } = await cloud([
    ...BUILT,
    live('server', 'worker-2'),
    live('server', 'test-client'),
    live('server', 'other', { server: undefined }),
    live('server', 'control-plane-1', { zone: 'r-2' }),
    live('server', 'router', { zone: 'r-2' }),
  ]);
  expect(ids(cleanup)).toEqual(['delete server demo-r-1-test-client', 'delete server demo-r-2-router']);
  expect(operations.map(({ action, server }) => `${action} ${server.name}`)).toEqual([
    'delete demo-r-1-worker-2',
    'delete demo-r-2-control-plane-1',
  ]);
});

test('a duplicate is deleted by its id, and that of a node counts as a loss of data', async () => {
  const { cleanup, done } = await cloud([...BUILT, live('server', 'worker-1', { id: 'twin', unused: 'duplicate' })]);
  await runSteps(cleanup);
  expect([done(), cleanup[0].change.impact]).toEqual([['delete twin'], ['data-loss']]);
});

test('a destroy reverses the dependencies, also past a kind that is absent, and each network goes at its own pace', async () => {
  const { view, done, waited } = await cloud([...BUILT, live('network', '', { zone: 'r-2' })]);

  await runSteps(stepsOf(await view.planDestroy({})).cleanup);

  expect(done()).toHaveLength(5);
  expect(waited('delete address demo-r-1-router', 'delete server demo-r-1-worker-1')).toBe(true);
  expect(waited('delete network demo-r-1', 'delete address demo-r-1-router')).toBe(true);
  expect(waited('delete network demo-r-2', 'delete server demo-r-1-worker-1')).toBe(false);
});

test('a teardown keeps and adds what the cloud says, and updates a network only after the deletions', async () => {
  const marked = (wanted, item) => ({
    ...wanted({ live: { find: () => item } }, item.kind, item.name),
    diff: () => [{ summary: 'mark' }],
  });
  const volume = live('volume', 'data');
  const teardown = (wanted) => ({
    kept: [BUILT[0]],
    more: [volume],
    updates: [marked(wanted, BUILT[0]), marked(wanted, volume)],
  });
  const { view, done } = await cloud(BUILT.slice(0, 2), { teardown });

  await runSteps(stepsOf(await view.planDestroy({})).cleanup);

  expect(done()).toEqual([
    'update volume demo-r-1-data: mark',
    'delete address demo-r-1-router',
    'delete volume demo-r-1-data',
    'update network demo-r-1: mark',
  ]);
});

test('intents are plain data that hold no secret, and still run after a trip through JSON', async () => {
  const more = { 'demo-r-1-router': { diff: () => [{ summary: 'a' }, { summary: 'b', late: true }] } };
  const { view, done } = await cloud([live('server', 'router'), live('firewall', 'old')], { more });
  const proposals = await Promise.all([view.planAddresses({}), view.plan({}, {}), view.planDestroy({})]);

  for (const { intents, run } of proposals) {
    const saved = JSON.stringify(intents);
    expect(JSON.parse(saved)).toEqual(intents);
    expect(saved).not.toMatch(/body|user data/);
    for (const intent of JSON.parse(saved)) await run(intent, {});
  }

  expect(done().map((line) => line.split(' ')[0])).toEqual(
    proposals.flatMap(({ intents }) => intents.map(({ action }) => action)),
  );
  expect(new Set(done().map((line) => line.split(' ')[0]))).toEqual(new Set(['create', 'update', 'delete']));
});
