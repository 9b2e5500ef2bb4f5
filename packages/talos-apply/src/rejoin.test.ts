import { expect, jest, test } from '@jest/globals';
import { TaloskitError } from '@taloskit/core';
import { waitOrRejoin } from './rejoin.js';

const voter = { name: 'voter', role: 'control-plane', address: '10.1.11.11' };
const node = { name: 'learner', role: 'control-plane', address: '10.1.11.12' };

test.each([
  { change: { isLearner: false }, message: 'is no longer a learner' },
  { change: { protection: { reason: 'It is protected.', hint: '' } }, message: 'It is protected.' },
])('a reset that was lost is not sent again after $change', async ({ change, message }) => {
  const now = { isLearner: true, protection: undefined };
  const reset = jest.fn(async () => {
    Object.assign(now, change);
    throw new TaloskitError('lost', { code: 'unavailable', transient: true });
  });
  const api = {
    services: async () => [{ id: 'etcd', state: 'Running', startedAt: new Date(0) }],
    etcdStatus: async () => ({ isLearner: now.isLearner, leader: 1n }),
    etcdMembers: async () => [
      { id: 1n, hostname: voter.name, peerUrls: [], isLearner: false },
      { id: 2n, hostname: node.name, peerUrls: [], isLearner: now.isLearner },
    ],
    bootId: async () => 'first',
    machineStatus: async () => ({ stage: 'booting' }),
    reset,
  };
  const kube = { node: async () => undefined, nodes: async () => [] };
  const nodes = [voter, node];
  const fleet = { nodes, controlPlanes: nodes, nodeTimeoutMs: 60_000, talos: () => api, kube: async () => kube };
  const control = { protectionOf: async () => now.protection };

  const rejoined = waitOrRejoin(fleet, { node, server: {}, control, allowDataLoss: true }, { timeScale: 0.001 });

  await expect(rejoined).rejects.toThrow(message);
  expect(reset).toHaveBeenCalledTimes(1);
});
