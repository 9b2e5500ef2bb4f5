import { once } from 'node:events';
import { connect } from 'node:net';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startSandbox, weather } from './index.js';

let sandbox;
beforeAll(async () => (sandbox = await startSandbox({ snapshots: false, hcloud: { allowance: 10 }, timeScale: 1000 })));
afterAll(() => sandbox.close());

const factory = (path, body?) =>
  fetch(`${sandbox.env.TALOSKIT_IMAGE_FACTORY_URL}${path}`, { method: body ? 'POST' : 'GET', body });

test('options set the starting state', () => {
  expect(Math.floor(sandbox.hcloud.rateLimit.remaining)).toBe(10);
  expect(new Set(sandbox.hcloud.list('images').map(({ type }) => type))).toEqual(new Set(['system']));
});

test('an address keeps its loopback listener, which drops connections while nothing is there', async () => {
  const answer = await (await fetch(`${sandbox.env.TALOSKIT_DIAL_URL}?host=203.0.113.9&port=50000`)).json();

  expect(answer).toEqual({ host: '127.0.0.1', port: (await sandbox.dial({ host: '203.0.113.9', port: 50000 })).port });
  await once(connect(answer).resume(), 'close');
  expect((await fetch(`${sandbox.env.TALOSKIT_DIAL_URL}?host=a&port=b`)).status).toBe(400);
});

test('a time scale of zero is refused', async () => {
  await expect(startSandbox({ timeScale: 0 })).rejects.toThrow('above 0');
});

// The ids are those of the real factory.
test.each([
  ['{}', '376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba'],
  [
    'customization: { extraKernelArgs: [noapic, nolapic], meta: [] }',
    '9cba8e32753f91a16c1837ab8abf356af021706ef284aef07380780177d9a06c',
  ],
  [
    'customization: { meta: [{ value: foo, key: 10 }] }',
    'd308a2a5ee2277bed5fbaa104fcbc8d59122abfa737df987a95b4ca763459a7f',
  ],
  [
    'overlay: { name: rpi_generic, image: siderolabs/sbc-raspberrypi }',
    'ee21ef4a5ef808a9b7484cc0dda0f25075021691c8c09a276591eedb638ea1f9',
  ],
])('the factory gives %s its id', async (schematic, id) => {
  expect(await (await factory('/schematics', schematic)).json()).toMatchObject({ id });
  expect((await factory(`/schematics/${id}`)).status).toBe(200);
});

test('the factory refuses unknown keys and versions', async () => {
  expect((await factory('/schematics', 'customisation: {}')).status).toBe(400);
  expect((await factory('/version/v1.13.99/extensions/official')).status).toBe(404);
  expect(await (await factory('/versions')).json()).toContain('v1.13.9');
  expect(await (await factory('/version/v1.13.9/extensions/official')).text()).toContain('siderolabs/iscsi-tools');
});

test('weather fails its share of calls in every way, the same for one seed', () => {
  const run = (seed) => {
    const intercept = weather({ seed, rate: 0.2 });
    return Array.from({ length: 2000 }, () =>
      intercept({ service: 'hcloud', operation: 'GET /servers', write: false }),
    );
  };
  const faults = run(1).filter(Boolean);

  expect(faults.length / 2000).toBeCloseTo(0.2, 1);
  expect(new Set(faults).size).toBe(8);
  expect(run(1)).toEqual(run(1));
  expect(run(2)).not.toEqual(run(1));
});
