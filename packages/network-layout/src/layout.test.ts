import { expect, test } from '@jest/globals';
import { LAYOUT_SIZES, networkLayout } from './index.js';

// Live clusters hold these addresses, so no row may ever change.
const PLAN = [
  ['xs', '10.0.0.0/14', '10.4.0.0/14', '10.8.0.0/13', '10.4.0.10'],
  ['sm', '10.0.0.0/13', '10.8.0.0/13', '10.16.0.0/12', '10.8.0.10'],
  ['md', '10.0.0.0/12', '10.16.0.0/12', '10.32.0.0/11', '10.16.0.10'],
  ['lg', '10.0.0.0/11', '10.32.0.0/12', '10.64.0.0/10', '10.32.0.10'],
  ['xl', '10.0.0.0/10', '10.64.0.0/12', '10.128.0.0/9', '10.64.0.10'],
];

test.each(PLAN)(
  '%s has machines in %s, services in %s and pods in %s',
  (size, machines, services, pods, clusterDns) => {
    expect(networkLayout({ size })).toEqual({ size, network: '10.0.0.0/8', machines, services, pods, clusterDns });
  },
);

test('there are no other sizes, and md is the default', () => {
  expect(LAYOUT_SIZES).toEqual(PLAN.map(([size]) => size));
  expect(networkLayout()).toEqual(networkLayout({ size: 'md' }));
});

test('an unknown size is refused with the choices', () => {
  expect(() => networkLayout({ size: 'huge' })).toThrow('size is "huge"; use xs, sm, md, lg, xl');
});
