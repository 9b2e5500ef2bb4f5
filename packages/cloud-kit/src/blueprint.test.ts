import { expect, test } from '@jest/globals';
import { blueprintOf } from './blueprint.js';
import { zoneOf } from './testing/fixtures.js';

const names = (items) => items.map(({ name }) => name.replace('demo-r-', ''));
const servicesOf = ({ balancer }) => balancer.services.map((it) => [it.port, it.targetPort, names(it.nodes)]);

test('a private zone has a router first, a balancer for the APIs, and an address for each', () => {
  const blueprint = blueprintOf([zoneOf({ testClient: true, router: { type: 'tiny' } })]);
  expect(blueprint.servers.map(({ name, address, type }) => [name, address, type])).toEqual([
    ['demo-r-1-router', '10.1.11.10', 'tiny'],
    ['demo-r-1-control-plane-1', '10.1.11.11', 'small'],
    ['demo-r-1-worker-1', '10.1.11.21', 'small'],
    ['demo-r-1-test-client', '10.1.11.9', undefined],
  ]);
  expect(servicesOf(blueprint)).toEqual([6443, 50000, 50001].map((port) => [port, port, ['1-control-plane-1']]));
  expect(names(blueprint.addresses)).toEqual(['1-router', '1-load-balancer']);
});

test('labels keep their stored form', () => {
  const { servers, balancer } = blueprintOf([zoneOf()]);
  const common = { 'taloskit/cluster': 'demo', 'taloskit/zone': 'r-1' };
  expect([servers[0].labels, servers[2].labels, balancer.labels]).toEqual([
    { ...common, 'taloskit/role': 'router' },
    { ...common, 'taloskit/role': 'worker', 'taloskit/pool': 'web' },
    { ...common, 'taloskit/role': 'load-balancer' },
  ]);
});

test('a zone of workers has a balancer only for services, which go to the named pools', () => {
  const of = (loadBalancer) => blueprintOf([zoneOf({ controlPlanes: 0, loadBalancer })]);
  const services = [{ port: 80, targetPort: 8080 }];
  expect([of(undefined).balancer, names(of(undefined).addresses)]).toEqual([undefined, ['1-router']]);
  expect(servicesOf(of({ services }))).toEqual([[80, 8080, ['1-worker-1']]]);
  expect(servicesOf(of({ services, pools: [] }))).toEqual([[80, 8080, []]]);
});

test("several zones share the first one's router and balancer, and keep their own places and labels", () => {
  const blueprint = blueprintOf([zoneOf({ controlPlanes: 0 }), zoneOf({ id: 2, workers: 0, location: 'there' })]);
  expect(blueprint).toMatchObject({ name: 'r-1', hasControlPlanes: true });
  expect(blueprint.servers.map(({ name, location, labels }) => [name, location, labels['taloskit/zone']])).toEqual([
    ['demo-r-1-router', 'here', 'r-1'],
    ['demo-r-1-worker-1', 'here', 'r-1'],
    ['demo-r-2-control-plane-1', 'there', 'r-2'],
  ]);
  expect(servicesOf(blueprint)[0]).toEqual([6443, 6443, ['2-control-plane-1']]);
  expect(names(blueprint.addresses)).toEqual(['1-router', '1-load-balancer']);
});

test('a public network has an address for each node of each zone, and no router or balancer', () => {
  const zones = [zoneOf({ public: true, testClient: true }), zoneOf({ id: 2, public: true, workers: 0 })];
  const { router, balancer, addresses } = blueprintOf(zones);
  expect([router, balancer]).toEqual([undefined, undefined]);
  expect(names(addresses)).toEqual(['1-control-plane-1', '1-worker-1', '2-control-plane-1']);
});
