import { expect, jest, test } from '@jest/globals';
import { connect, environmentOf } from './index.js';

// Reading the settings connects to nothing.
const rehearsal = {
  TALOSKIT_REHEARSAL: 'abc',
  HCLOUD_ENDPOINT: 'http://127.0.0.1:1/v1',
  TALOSKIT_DIAL_URL: 'http://127.0.0.1:2',
  TALOSKIT_IMAGE_FACTORY_URL: 'http://127.0.0.1:3',
};
const provider = {
  id: 'mine',
  title: 'Mine',
  connect: (options) => ({ provider: 'mine', zones: [], observe: async () => 'observed', ...options }),
};
const simulated = { ...provider, sandbox: { variable: 'MINE_URL' } };
const observe = (chosen, env) => connect(chosen, {}, environmentOf({ env })).observe({});

test.each([
  ['knows of no sandbox', provider, {}],
  ['this sandbox does not simulate', simulated, {}],
  ['this sandbox leaves blank', simulated, { MINE_URL: '' }],
  ['the shell points elsewhere', simulated, { MINE_URL: 'https://api.invalid' }],
])('a rehearsal never reaches a provider that %s', async (_, chosen, env) => {
  await expect(observe(chosen, { ...rehearsal, ...env })).rejects.toMatchObject({
    code: 'refused',
    message: expect.stringContaining('does not simulate Mine'),
  });
});

test('a simulated provider, and any provider in a real run, is observed', async () => {
  expect(await observe(simulated, { ...rehearsal, MINE_URL: 'http://127.0.0.1:4' })).toBe('observed');
  expect(await observe(provider, {})).toBe('observed');
});

test("under a sandbox's settings, neither `env` nor `dial` leads out of it", () => {
  const real = jest.replaceProperty(process, 'env', rehearsal);
  const dial = (target) => target;
  const environment = environmentOf({ env: { HCLOUD_TOKEN: 'real' }, dial });
  real.restore();
  expect(environment).toMatchObject({ rehearsal: 'abc', env: rehearsal });
  expect([environment.env.HCLOUD_TOKEN, environment.dial === dial]).toEqual([undefined, false]);
  // A caller who passes a sandbox's settings knows of it, and may wrap its dial.
  expect([{}, rehearsal].map((env) => environmentOf({ env, dial }).dial)).toEqual([dial, dial]);
});

test.each([{ provider: 'my_cloud' }, { zones: [{ location: 'rack 1' }] }])('%j cannot go in the record', (options) => {
  expect(() => connect(provider, options, environmentOf({ env: {} }))).toThrow('use letters, digits, dots and hyphens');
});

test('a driver that a rehearsal does not simulate refuses its writes and its lock too', async () => {
  const driver = connect(provider, { deleteServer: async () => 'deleted' }, environmentOf({ env: rehearsal }));
  await expect(driver.deleteServer()).rejects.toMatchObject({ code: 'refused' });
  await expect(driver.lockStores([])[0].create()).rejects.toMatchObject({ code: 'refused' });
});
