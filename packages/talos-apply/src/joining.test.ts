import { afterEach, expect, jest, test } from '@jest/globals';
import { firstControlPlane } from './bootstrap.js';
import { waitForVoter } from './joining.js';

afterEach(() => void jest.restoreAllMocks());

const nodeAt = (address) => ({ name: `at-${address}`, role: 'control-plane', address });

test('etcd starts at the highest address, by number and not by text', () => {
  const controlPlanes = ['10.1.21.11', '10.1.101.11', '10.1.101.9', '10.1.11.19'].map(nodeAt);

  expect(firstControlPlane({ controlPlanes }).address).toBe('10.1.101.11');
});

test('the wait for a voter lasts as long as etcd gains members, and one time limit more', async () => {
  const [voter, ...waiting] = Array.from({ length: 9 }, (_, index) => nodeAt(`10.1.11.${19 - index}`));
  const nodeTimeoutMs = 400;
  let listings = 0;
  // The clock moves by a quarter of the limit with each listing, and the first eight each show a new voter.
  jest.spyOn(Date, 'now').mockImplementation(() => (listings * nodeTimeoutMs) / 4);
  const etcdMembers = async () =>
    [voter, ...waiting]
      .slice(0, Math.min(++listings, 8))
      .map(({ name, address }, id) => ({ id, hostname: name, peerUrls: [`https://${address}:2380`] }));
  const talos = (node) => ({
    services: async () => [{ id: 'etcd', state: node === voter ? 'Running' : 'Preparing' }],
    etcdMembers,
  });
  const fleet = { controlPlanes: [voter, ...waiting], nodeTimeoutMs, talos };

  await expect(waitForVoter(fleet, waiting.at(-1), { timeScale: 0.001 })).rejects.toMatchObject({ code: 'timeout' });

  expect(listings).toBeGreaterThanOrEqual(8 + 4);
});
