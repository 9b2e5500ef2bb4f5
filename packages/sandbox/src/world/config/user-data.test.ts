import { expect, test } from '@jest/globals';
import { configFromUserData } from './user-data.js';

const doc = (kind, body) => ({ documents: [{ apiVersion: 'v1alpha1', kind, ...body }] });
const logs = (endpoint, format = 'json_lines') => ({ machine: { logging: { destinations: [{ endpoint, format }] } } });
const mirror = (url) => doc('RegistryMirrorConfig', { name: 'docker.io', endpoints: [{ url }] });
const volume = (provisioning, volumeType = undefined) =>
  doc('UserVolumeConfig', { name: 'data', volumeType, provisioning });

const diskSelector = { match: '!system_disk' };
const coreDns = doc('KubeCoreDNSConfig', { enabled: false });
const credentials = doc('KubeCredentialProviderConfig', {
  configuration: { apiVersion: 'kubelet.config.k8s.io/v1', kind: 'CredentialProviderConfig' },
});

/** What a booting node does with its user data. What this throws is its `bootFailure`. */
function read(version, { type = 'worker', machine = {}, documents = [] }) {
  const main = {
    version: 'v1alpha1',
    machine: { type, ca: { crt: 'AAAA', key: type === 'worker' ? '' : 'AAAA' }, ...machine },
    cluster: { controlPlane: { endpoint: 'https://api.example.com:6443' } },
  };
  const userData = Buffer.from([main, ...documents].map((it) => JSON.stringify(it)).join('\n---\n'));
  return configFromUserData({ platform: 'aws', userData }, version);
}

test.each([
  ['v1.13.9', 'tcp:// or udp://', logs('https://logs.example.com'), logs('udp://logs.example.com:514')],
  ['v1.13.9', 'json_lines', logs('tcp://logs.example.com:514', 'text'), logs('tcp://logs.example.com:514')],
  ['v1.13.9', 'http or https', mirror('mirror.example.com'), mirror('https://mirror.example.com')],
  ['v1.13.9', 'minSize or maxSize', volume({ diskSelector }), volume({ diskSelector, minSize: '1GiB' })],
  ['v1.13.9', 'a partition needs a disk', volume({ maxSize: '1GiB' }), volume({ diskSelector, maxSize: '1GiB' })],
  ['v1.13.9', 'a disk needs a disk', volume(undefined, 'disk'), volume({ diskSelector }, 'disk')],
  ['v1.13.9', 'a partition needs', volume(undefined), volume(undefined, 'directory')],
  ['v1.14.0', 'a worker cannot have KubeCoreDNSConfig', coreDns, { ...coreDns, type: 'controlplane' }],
  ['v1.14.0', 'conflicts with .machine.kubelet', { ...credentials, machine: { kubelet: {} } }, credentials],
])('Talos %s refuses user data with "%s", and takes it once mended', (version, reason, refused, mended) => {
  expect(() => read(version, refused)).toThrow(reason);
  expect(read(version, mended)).toBeDefined();
});
