import { expect, test } from '@jest/globals';
import { dnsNotice, fragilities } from './advice.js';
import { renderConfigs } from './configs.js';
import { defined, secrets } from './testing/fixtures.js';

const named = { endpoint: 'kube.example.com' };

async function rendered(controlPlanes, more = {}) {
  const { definition, platforms } = await defined(controlPlanes, more);
  return { definition, configs: await renderConfigs(definition, { secrets, platforms }) };
}

test.each([
  [[3], {}, []],
  [[1], {}, ['one control plane']],
  [[2], {}, ['neither can reboot']],
  [[2, 1], named, ['router of r-1']],
  [[1, 1, 1], {}, ['can never be removed']],
  [[1, 1, 1], named, []],
])('control planes %j with %j get the advice %j', async (controlPlanes, more, expected) => {
  const { configs } = await rendered(controlPlanes, more);
  expect(fragilities(configs)).toEqual(expected.map((words) => expect.stringContaining(words)));
});

test('a DNS name gets one record for each zone, and an address none', async () => {
  const [withName, without] = await Promise.all([rendered([1, 2], named), rendered([1, 2])]);
  expect(dnsNotice(withName.definition, withName.configs)[0].split('\n').slice(1)).toEqual([
    '  kube.example.com. 300 IN A 192.0.2.1',
    '  kube.example.com. 300 IN A 192.0.2.2',
  ]);
  expect(dnsNotice(without.definition, without.configs)).toEqual([]);
});
