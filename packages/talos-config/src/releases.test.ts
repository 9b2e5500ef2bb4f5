import { expect, test } from '@jest/globals';
import { defaultContract, supportsKubernetes, talosUpgradeProblem } from './index.js';

test('a new cluster takes the newest contract that its release and we both know', () => {
  expect(['v1.8.4', '1.12.6', 'v1.14.0-rc.1', 'v2.0.0'].map(defaultContract)).toEqual(['1.8', '1.12', '1.14', '1.14']);
  expect(() => defaultContract('v1.7.7')).toThrow('too old');
});

test.each([
  ['v1.8.4', 26, 31],
  ['v1.12.6', 30, 35],
  ['v1.14.0', 32, 37],
])('Talos %s supports Kubernetes 1.%i to 1.%i', (talos, oldest, newest) => {
  const verdicts = [oldest - 1, oldest, newest, newest + 1].map((minor) => supportsKubernetes(talos, `1.${minor}.0`));

  expect(verdicts).toEqual([false, true, true, false]);
});

test.each([
  ['v1.11.6', 'v1.13.9', expect.stringContaining('latest 1.12 release first')],
  ['v1.13.9', 'v1.12.6', undefined],
  ['v1.13.9', '1.13.1', undefined],
  ['v1.10.9', 'v1.13.9', expect.stringContaining('latest 1.11 release first')],
  ['v1.7.7', 'v1.9.6', expect.stringContaining('latest 1.8 release first')],
  ['v1.13.9', 'v1.11.6', expect.stringContaining('back to 1.12 first')],
])('the step from Talos %s to %s', (from, to, problem) => {
  expect(talosUpgradeProblem(from, to)).toEqual(problem);
});
