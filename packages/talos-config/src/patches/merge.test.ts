import { expect, test } from '@jest/globals';
import { patchConfig } from '../index.js';
import { documentsOf } from '../testing/clusters.js';

const CONFIG =
  'machine: {ca: {crt: YQ==, key: Yg==}}\ncluster: {controlPlane: {endpoint: "https://a.example:6443/api"}}';
const patched = (patch) => documentsOf(patchConfig(CONFIG, [patch]))[0];

test.each([
  ['https://b.example', 'https://b.example/api'],
  ['other?page=2', 'https://a.example:6443/other?page=2'],
])('a URL merges part by part, so %s gives %s', (endpoint, merged) => {
  expect(patched({ cluster: { controlPlane: { endpoint } } }).cluster.controlPlane.endpoint).toBe(merged);
});

test('a certificate and its key are replaced only together', () => {
  expect(patched('machine: {ca: {crt: Yw==}}').machine.ca).toEqual({ crt: 'Yw==', key: '' });
});

test('the RFC 6902 operation "replace" adds a key that is missing', () => {
  expect(patched('[{op: replace, path: /cluster/clusterName, value: a}]').cluster.clusterName).toBe('a');
});
