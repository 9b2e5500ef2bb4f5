import { expect, test } from '@jest/globals';
import { choose, needsCatalog } from './choices.js';
import { platformsOf, stateOf } from './live.js';
import { built, catalog, zone } from './testing/fixtures.js';

const state = (options, owned = built(zone())) => stateOf([zone(options)], owned);
const operations = (...args) =>
  choose(state(...args), catalog).operations.map(({ action, server }) => `${action} ${server.name}`);

test('a cluster that is as desired, or only shrinks, needs no catalogue', () => {
  expect([{}, { workers: 0 }, { workers: 2 }, { type: 'large' }].map((it) => needsCatalog(state(it)))).toEqual([
    false,
    false,
    true,
    true,
  ]);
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
])('%j calls for %j', (options, expected) => {
  expect(operations(options)).toEqual(expected);
});

test('a node at another address is replaced, but one that was only renamed is kept', () => {
  const owned = built(zone());
  owned.servers[1].name = 'renamed';
  owned.servers[2].private_net[0].ip = '10.1.11.99';
  expect(operations({}, owned)).toEqual(['replace demo-nbg-1-worker-1']);
});

test('a default router is the cheapest type on sale, with the newest Debian', () => {
  const owned = built(zone());
  owned.servers.shift();
  const order = choose(state({}, owned), catalog).orders.get('demo-nbg-1-router');
  expect([order.type.name, order.image.name]).toEqual(['tiny', 'debian-13']);
});

test('all shortages are reported at once', () => {
  expect(() => choose(state({ type: 'old', router: { type: 'sold-out' } }), catalog)).toThrow(
    /2 problems.*sold-out, which is out of stock.*old, which is retired in nbg1; in stock there: tiny, arm, small, large/s,
  );
});

test('servers that are still to leave count against the room in a network', () => {
  const owned = built(zone());
  owned.networks[0].servers.push(...Array.from({ length: 97 }, (_, index) => 1000 + index));
  expect(() => choose(state({ workers: 2 }, owned), catalog)).toThrow(/network holds 100/);
});

test('the endpoint is the address that the balancer itself reports', () => {
  const owned = built(zone());
  owned.load_balancers[0].public_net.ipv4.ip = '192.0.2.9';
  const { zones } = state({}, owned);
  expect(platformsOf(zones, 'installer')['nbg-1']).toMatchObject({ reserved: true, endpoint: '192.0.2.9' });
  expect(zones[0].balancerAddress).toBeUndefined();
});
