import { expect, test } from '@jest/globals';
import { Secret } from '@taloskit/core';
import { staticPodFault } from './static-pods.js';

const WANTED = {
  'talos.dev/config-version': '2',
  'talos.dev/config-file-version': '1121',
  'talos.dev/secrets-version': '3',
};

function faultWith(annotations, ready = 'True') {
  const pod = {
    metadata: { labels: { 'k8s-app': 'kube-apiserver' }, annotations },
    status: { conditions: [{ type: 'Ready', status: ready }] },
  };
  const resource = { id: 'kube-apiserver', spec: new Secret({ metadata: { annotations: WANTED } }) };
  const fleet = {
    kube: async () => ({ list: async () => [pod] }),
    talos: () => ({ listResources: async () => [resource] }),
  };
  return staticPodFault(fleet, { name: 'cp-1' }, 'cp-1', {});
}

test('the pod that the config asks for counts once it is ready', async () => {
  expect(await faultWith(WANTED)).toBeUndefined();
  expect(await faultWith(WANTED, 'False')).toBe('kube-apiserver not ready');
});

test.each(Object.keys(WANTED))('a ready pod with an older %s does not count', async (name) => {
  expect(await faultWith({ ...WANTED, [name]: '1' })).toBe('kube-apiserver not ready');
});
