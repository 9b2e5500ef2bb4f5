import { expect, test } from '@jest/globals';
import { networkLayout } from '@taloskit/network-layout';
import fc from 'fast-check';
import { errorOf, forAll } from '../../../test/support/properties.js';
import { networkZone, slotAddress } from './index.js';

const LAST_CLOUD = { xs: 3, sm: 7, md: 15, lg: 31, xl: 63 };
const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);
const zoneAt = (size, cloud, id, zone) =>
  networkZone({ layout: networkLayout({ size }), region: { name: 'r', id }, zone, cloud });

/** Worked out here, not by the library that the product uses. */
function span(cidr) {
  const [address, prefix = 32] = cidr.split('/');
  const first = address.split('.').reduce((sum, octet) => sum * 256 + Number(octet), 0);
  return { first, last: first + 2 ** (32 - prefix) - 1 };
}
const overlap = (a, b) => span(a).first <= span(b).last && span(b).first <= span(a).last;
const holds = (outer, inner) => span(outer).first <= span(inner).first && span(inner).last <= span(outer).last;

test('a zone is 10.CLOUD.(REGION*10+ZONE).0/24, with its hosts at fixed places', () => {
  const zone = networkZone({ layout: networkLayout(), region: { name: 'falkenstein', id: 2 }, zone: 3 });
  expect(zone).toMatchObject({
    name: 'falkenstein-3',
    cidr: '10.1.23.0/24',
    loadBalancer: '10.1.23.5',
    testClient: '10.1.23.9',
    router: '10.1.23.10',
  });
  expect([1, 9].map((slot) => slotAddress(zone, 'control-plane', slot))).toEqual(['10.1.23.11', '10.1.23.19']);
  expect([1, 229].map((slot) => slotAddress(zone, 'worker', slot))).toEqual(['10.1.23.21', '10.1.23.249']);
});

test.each(Object.entries(LAST_CLOUD))('no zone of %s overlaps another, the pods or the services', (size, lastCloud) => {
  const { machines, services, pods } = networkLayout({ size });
  const cidrs = upTo(lastCloud)
    .flatMap((cloud) => upTo(24).flatMap((id) => upTo(9).map((zone) => zoneAt(size, cloud, id, zone).cidr)))
    .sort((a, b) => span(a).first - span(b).first);

  expect(cidrs.filter((cidr, index) => index > 0 && overlap(cidr, cidrs[index - 1]))).toEqual([]);
  expect(cidrs.filter((cidr) => !holds(machines, cidr) || overlap(cidr, services) || overlap(cidr, pods))).toEqual([]);
  expect(() => zoneAt(size, lastCloud + 1, 1, 1)).toThrow(`use a whole number from 1 to ${lastCloud}`);
});

test('the hosts of any zone are distinct, inside it, and clear of what the clouds reserve', () =>
  forAll(...[63, 24, 9].map((max) => fc.integer({ min: 1, max })), (cloud, id, number) => {
    const zone = zoneAt('xl', cloud, id, number);
    const hosts = [
      ...[zone.loadBalancer, zone.testClient, zone.router],
      ...upTo(9).map((slot) => slotAddress(zone, 'control-plane', slot)),
      ...upTo(229).map((slot) => slotAddress(zone, 'worker', slot)),
    ].map((address) => span(address).first - span(zone.cidr).first);
    expect(new Set(hosts).size).toBe(hosts.length);
    // AWS keeps the first four and the last.
    expect(hosts.filter((host) => !(host >= 4 && host < 255))).toEqual([]);
  }));

test('every fault is reported at once', () => {
  const faults = {
    'region.name': fc.constantFrom('', 'Nbg', '1a', 'a-', 'a_b', 'a\n', 'a'.repeat(64)),
    'region.id': fc.constantFrom(0, 25, 1.5, NaN),
    zone: fc.constantFrom(0, 10, -1, Infinity),
    cloud: fc.constantFrom(0, 16, 0.5),
  };
  const someFaults = fc.record(faults, { requiredKeys: [] }).filter((some) => Object.keys(some).length > 0);
  return forAll(someFaults, (some) => {
    const { 'region.name': name = 'r', 'region.id': id = 1, zone = 1, cloud } = some;
    const error = errorOf(() => networkZone({ layout: networkLayout(), region: { name, id }, zone, cloud }));
    expect(error.code).toBe('invalid-input');
    expect(error.problems.map(({ path }) => path).sort()).toEqual(Object.keys(some).sort());
  });
});
