import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { meshOf } from './mesh.js';

const kind = (name, body) => ({ apiVersion: 'v1alpha1', kind: name, ...body });
const main = (discovery, kubespan = { enabled: true }) => ({
  version: 'v1alpha1',
  machine: { type: 'controlplane', network: { kubespan } },
  cluster: { id: 'id', secret: 'secret', discovery },
});

function read(...documents) {
  const mesh = meshOf(documents.map((document) => stringify(document)).join('---\n'));
  return mesh && { ...mesh, clusterSecret: mesh.clusterSecret.reveal() };
}

test.each([
  [{ enabled: true }, ['https://discovery.talos.dev/']],
  [{ enabled: true, registries: { service: { endpoint: 'http://peers:3000' } } }, ['http://peers:3000']],
  [{ enabled: true, registries: { service: { disabled: true } } }, []],
  [{ enabled: false }, []],
])('discovery %j uses %j', (discovery, discoveryEndpoints) => {
  expect(read(main(discovery))).toEqual({ mtu: 1420, discoveryEndpoints, clusterId: 'id', clusterSecret: 'secret' });
});

test('there is no mesh without KubeSpan', () => {
  expect(read(main({ enabled: true }, { enabled: false }))).toBeUndefined();
});

test("Talos 1.14's documents name any number of services", () => {
  const documents = [
    { version: 'v1alpha1', machine: { type: 'controlplane' } },
    kind('KubeSpanConfig', { enabled: true, mtu: 1300 }),
    kind('DiscoveryIdentityConfig', { clusterID: 'id', clusterSecret: 'secret' }),
  ];
  const discoveryEndpoints = ['https://a.example/', 'grpc://b.example:3000'];
  const services = discoveryEndpoints.map((endpoint, n) => kind('DiscoveryServiceConfig', { name: `s${n}`, endpoint }));
  expect(read(...documents, ...services)).toEqual({
    mtu: 1300,
    discoveryEndpoints,
    clusterId: 'id',
    clusterSecret: 'secret',
  });
  expect(read(...documents).discoveryEndpoints).toEqual([]);
});
