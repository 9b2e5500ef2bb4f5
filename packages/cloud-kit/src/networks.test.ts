import { expect, test } from '@jest/globals';
import { STAND_IN_ADDRESS } from '@taloskit/core';
import { encodeRecord } from '@taloskit/engine';
import { blueprintOf } from './blueprint.js';
import { RETIRING } from './labels.js';
import { inventoryOf, platformsOf, serverChanges, stateOf } from './networks.js';
import { live, zoneOf } from './testing/fixtures.js';

const record = {
  revision: 1,
  fingerprint: 'f',
  contract: '1.13',
  endpoint: '192.0.2.2',
  layout: 'md',
  kubernetes: 'v1.36.3',
  regions: {},
  bootstrap: { state: 'done' },
};
const network = live('network', '', { labels: encodeRecord(record) });
const address = (suffix, host, more = {}) => live('address', suffix, { publicAddress: `192.0.2.${host}`, ...more });
const stateWith = (resources, zones = [zoneOf()]) => stateOf('acme', [blueprintOf(zones)], resources);

test('the inventory has the servers in use, by number, also those of a zone that the spec dropped', () => {
  const { servers, zones } = inventoryOf(
    stateWith([
      live('server', 'worker-1', { zone: 'r-2' }),
      live('server', 'worker-10', { labels: RETIRING }),
      live('server', 'worker-2'),
      live('server', 'worker-2', { id: 'twin', unused: 'duplicate' }),
      live('server', 'worker-3', { unused: 'ending' }),
      { ...live('key', 'shared'), zone: undefined },
    ]),
  );
  expect(servers.map(({ id, retiring }) => [id, retiring])).toEqual([
    ['server demo-r-1-worker-2', false],
    ['server demo-r-1-worker-10', true],
    ['server demo-r-2-worker-1', false],
  ]);
  expect(zones.map(({ name }) => name)).toEqual(['r-1', 'r-2']);
});

test('a zone of the same name in another region is dropped, not adopted', () => {
  const { networks, dropped } = stateWith([{ ...network, region: 'there' }]);
  expect([networks[0].live.all.length, dropped.map((it) => it.live.all.length)]).toEqual([0, [1]]);
});

test('the zones of one network share its record, and only those with control planes have an endpoint', () => {
  const servers = [live('server', 'worker-1'), live('server', 'control-plane-1', { zone: 'r-2' })];
  const state = stateWith([network, address('load-balancer', 2), ...servers], [zoneOf(), zoneOf({ id: 2 })]);
  expect(inventoryOf(state).zones).toEqual([
    { name: 'r-1', provider: 'acme', record, endpoints: [] },
    { name: 'r-2', provider: 'acme', record, endpoints: ['192.0.2.2'] },
  ]);
});

test("a private network is reserved once it has both addresses, and its balancer's own report wins", () => {
  const platforms = (...resources) => platformsOf(stateWith(resources, [zoneOf(), zoneOf({ id: 2 })]).networks, {});
  const both = [address('router', 1), address('load-balancer', 2)];
  const reserved = { reserved: true, router: '192.0.2.1', endpoint: '192.0.2.2' };
  expect(platforms(both[0])['r-1']).toEqual({ reserved: false, router: '192.0.2.1', endpoint: STAND_IN_ADDRESS });
  expect(platforms(...both)).toEqual({ 'r-1': reserved, 'r-2': reserved });
  const balancer = live('load balancer', 'load-balancer', { publicAddress: '192.0.2.9' });
  expect(platforms(...both, balancer)['r-1'].endpoint).toBe('192.0.2.9');
});

test('each zone of a public network is reached at its own first control plane', () => {
  const zones = [1, 2].map((id) => zoneOf({ id, public: true, workers: 0 }));
  const state = stateWith([address('control-plane-1', 1), address('control-plane-1', 2, { zone: 'r-2' })], zones);
  expect(platformsOf(state.networks, {})['r-2']).toEqual({
    reserved: true,
    endpoint: '192.0.2.2',
    publicAddresses: { 'demo-r-2-control-plane-1': '192.0.2.2' },
  });
});

test.each([
  ['as wanted', {}, undefined, []],
  ['of another type', { server: { type: 'large' } }, undefined, ['resize']],
  ['with an obstacle', { server: { type: 'large' } }, 'its disk is too large', ['replace']],
  ['that is retiring', { labels: RETIRING }, undefined, ['replace']],
  ['that is ending', { unused: 'ending' }, undefined, ['create']],
])('a node %s calls for its change, beside a router of any type', (_, facts, obstacle, expected) => {
  const servers = [live('server', 'router', { server: { type: 'any' } }), live('server', 'worker-1', facts)];
  const [site] = stateWith(servers, [zoneOf({ controlPlanes: 0 })]).networks;
  const changes = serverChanges(site, ({ role }) => (role === 'worker' ? obstacle : undefined));
  expect(changes.map(({ operation }) => operation?.action ?? 'create')).toEqual(expected);
});
