import { expect, test } from '@jest/globals';
import { cloudDriver } from '@taloskit/cloud-kit';
import { choose, needsCatalog } from './choices.js';
import { usesReservedAddress } from './edge.js';
import { classify, liveOf } from './inventory.js';
import { built, catalog, settingsOf, zone } from './testing/fixtures.js';

/** A view of the given listing, and the state that its checks saw. */
async function observe(options, owned = built(zone())) {
  const listed = Object.entries(owned).flatMap(([kind, items]) => items.map((item) => liveOf(kind, item)));
  const seen = {};
  const driver = cloudDriver(settingsOf(options), {
    provider: 'hcloud',
    platform: {},
    list: async (blueprints) => classify(blueprints, listed),
    check: async (state) => choose((seen.state = state), catalog),
  });
  const view = await driver.observe({});
  return { platforms: view.platforms, operations: await view.operations({}), state: seen.state };
}
const operations = async (...args) =>
  (await observe(...args)).operations.map(({ action, server }) => `${action} ${server.name}`);

test('a cluster that is as desired, or only shrinks, needs no catalogue', async () => {
  const views = await Promise.all([{}, { workers: 0 }, { workers: 2 }, { type: 'large' }].map((it) => observe(it)));
  expect(views.map(({ state }) => needsCatalog(state))).toEqual([false, false, true, true]);
});

test.each([
  [{}, []],
  [{ workers: 0 }, ['delete demo-nbg-1-worker-1']],
  [{ type: 'large' }, ['resize demo-nbg-1-worker-1']],
  [{ type: 'tiny' }, ['replace demo-nbg-1-worker-1']],
  [{ type: 'arm' }, ['replace demo-nbg-1-worker-1']],
  [{ image: '2' }, []],
  [{ router: { type: 'LARGE' } }, ['resize demo-nbg-1-router']],
  [{ router: { image: 'debian-13' } }, ['replace demo-nbg-1-router']],
])('%j calls for %j', async (options, expected) => {
  expect(await operations(options)).toEqual(expected);
});

test('a node at another address is replaced, but one that was only renamed is kept', async () => {
  const owned = built(zone());
  owned.servers[1].name = 'renamed';
  owned.servers[2].private_net[0].ip = '10.1.11.99';
  expect(await operations({}, owned)).toEqual(['replace demo-nbg-1-worker-1']);
});

test('a default router is the cheapest type on sale, with the newest Debian', async () => {
  const owned = built(zone());
  owned.servers.shift();
  const order = choose((await observe({}, owned)).state, catalog).orders.get('demo-nbg-1-router');
  expect([order.type.name, order.image.name]).toEqual(['tiny', 'debian-13']);
});

test('all types that a new zone cannot have are reported at once', async () => {
  await expect(observe({ type: 'old', router: { type: 'none' } }, {})).rejects.toThrow(
    /2 problems.*none, which is not offered.*old, which is retired in nbg1; in stock there: tiny, arm, small, large/s,
  );
});

test('a type that was withdrawn under a running zone is a shortage, but a misspelt one is a mistake', async () => {
  const owned = built(zone());
  owned.servers[2].server_type = { ...owned.servers[2].server_type, name: 'gone' };
  const { shortages } = choose((await observe({ type: 'gone', workers: 2 }, owned)).state, catalog);
  expect([...shortages.keys()]).toEqual(['demo-nbg-1-worker-2']);
  await expect(observe({ type: 'smal', workers: 2 }, owned)).rejects.toThrow('smal, which is not offered');
});

test('servers that are still to leave count against the room in a network', async () => {
  const owned = built(zone());
  owned.networks[0].servers.push(...Array.from({ length: 97 }, (_, index) => 1000 + index));
  await expect(observe({ workers: 2 }, owned)).rejects.toThrow(/network holds 100/);
});

test('the endpoint is the address that the balancer itself reports', async () => {
  const owned = built(zone());
  owned.load_balancers[0].public_net.ipv4.ip = '192.0.2.9';
  const { platforms, state } = await observe({}, owned);
  expect(platforms['nbg-1']).toMatchObject({ reserved: true, endpoint: '192.0.2.9' });
  expect(usesReservedAddress(state.networks[0])).toBe(false);
});

test("a copy of the balancer, labels and all, does not become the zone's endpoint", async () => {
  const owned = built(zone());
  owned.load_balancers.push({
    ...owned.load_balancers[0],
    id: 7,
    name: 'copy',
    public_net: { ipv4: { ip: '192.0.2.9' } },
  });
  expect((await observe({}, owned)).platforms['nbg-1'].endpoint).toBe('192.0.2.2');
});
