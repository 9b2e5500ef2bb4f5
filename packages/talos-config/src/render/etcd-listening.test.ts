import { expect, test } from '@jest/globals';
import { CONTROL_PLANE, WORKER, documentsOf, render } from '../testing/clusters.js';

const listening = (name, ...controlPlanes) =>
  documentsOf(render({ patches: { controlPlanes } }).nodes[name])[0].cluster.etcd?.listenSubnets;
const etcd = (settings) => ({ cluster: { etcd: settings } });

test("etcd listens on all that it advertises, and on the node's KubeSpan address", () => {
  expect(listening(CONTROL_PLANE)).toEqual(['10.1.11.0/24', 'fd00::/8']);
  expect(listening(CONTROL_PLANE, etcd({ advertisedSubnets: ['2001:db8::/32'] }))).toEqual([
    '10.1.11.0/24',
    '2001:db8::/32',
    'fd00::/8',
  ]);
  expect(listening(WORKER)).toBeUndefined();
});

test("a patch's own list is kept as it is", () => {
  expect(listening(CONTROL_PLANE, etcd({ listenSubnets: ['10.0.0.0/8'] }))).toEqual(['10.0.0.0/8']);
});
