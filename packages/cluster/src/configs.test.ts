import { expect, test } from '@jest/globals';
import { describeConfig } from '@taloskit/talos-config';
import { cachedRenderer, renderConfigs } from './configs.js';
import { defined, secrets } from './testing/fixtures.js';

test("a new cluster takes its first zone's address and the newest contract", async () => {
  const { definition, platforms } = await defined([1, 2]);
  expect(await renderConfigs(definition, { secrets, platforms })).toMatchObject({
    endpoint: '192.0.2.1',
    contract: '1.13',
  });
});

test('a live cluster keeps the endpoint and the contract of its record', async () => {
  const { definition, platforms } = await defined([1, 2]);
  const record = { endpoint: '192.0.2.2', contract: '1.12' };
  expect(await renderConfigs(definition, { secrets, platforms, record })).toMatchObject(record);
});

test("the spec's own endpoint and contract outrank the record's, so that a change to them is noticed", async () => {
  const own = { endpoint: 'kube.example.com', talos: { version: 'v1.13.9', contract: '1.13' } };
  const { definition, platforms } = await defined([1], own);
  const record = { endpoint: '192.0.2.1', contract: '1.12' };
  expect(await renderConfigs(definition, { secrets, platforms, record })).toMatchObject({
    endpoint: 'kube.example.com',
    contract: '1.13',
  });
});

test('boot configs hold the version that they are asked for', async () => {
  const { definition, platforms } = await defined([1]);
  const { nodes } = await renderConfigs(definition, { secrets, platforms, kubernetesVersion: 'v1.35.4' });
  expect(describeConfig(nodes['demo-r-1-control-plane-1'].reveal()).images.kubelet).toMatch(/:v1\.35\.4$/);
});

test('a run renders again only when an input has changed', async () => {
  const { definition, platforms } = await defined([1]);
  const render = cachedRenderer(definition);
  const first = await render({ secrets, platforms });
  expect(await render({ secrets, platforms: structuredClone(platforms) })).toBe(first);
  const moved = { 'r-1': { ...platforms['r-1'], endpoint: '192.0.2.9' } };
  expect((await render({ secrets, platforms: moved })).endpoint).toBe('192.0.2.9');
  expect((await render({ secrets, platforms, record: { contract: '1.12' } })).contract).toBe('1.12');
});
