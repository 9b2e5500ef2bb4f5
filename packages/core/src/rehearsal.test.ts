import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from '@jest/globals';
import { errorOf } from '../../../test/support/properties.js';
import { rehearsalOf } from './index.js';

// Reading the settings connects to nothing.
const env = {
  TALOSKIT_REHEARSAL: 'abc123',
  TALOSKIT_TIME_SCALE: '0.01',
  HCLOUD_ENDPOINT: 'http://127.0.0.1:1/v1',
  TALOSKIT_DIAL_URL: 'http://localhost:2',
  TALOSKIT_IMAGE_FACTORY_URL: 'http://[::1]:3',
};
const REQUIRED = ['HCLOUD_ENDPOINT', 'TALOSKIT_DIAL_URL', 'TALOSKIT_IMAGE_FACTORY_URL'];
const refusal = (name) => ({ code: 'refused', message: expect.stringContaining(name) });

test.each([undefined, ''])('with the mark %p, the other settings are ignored', (TALOSKIT_REHEARSAL) => {
  expect(rehearsalOf({ ...env, TALOSKIT_REHEARSAL })).toEqual({});
});

test('a rehearsal has a time scale, and an id that is safe in a path', () => {
  expect(rehearsalOf(env)).toMatchObject({ id: 'abc123', timeScale: 0.01 });
  expect(rehearsalOf({ ...env, TALOSKIT_REHEARSAL: '../a/b', TALOSKIT_TIME_SCALE: 'x' })).toMatchObject({
    id: 'ab',
    timeScale: undefined,
  });
});

test.each([...REQUIRED, 'AWS_ENDPOINT_URL'])('%s must be loopback, and not only look it', (name) => {
  for (const url of [
    'https://a.invalid',
    'http://127.0.0.1.a.invalid:80',
    'http://127.0.0.1:80@a.invalid',
    'http://a.invalid/http://127.0.0.1:80',
  ]) {
    expect(errorOf(() => rehearsalOf({ ...env, [name]: url }))).toMatchObject(refusal(name));
  }
});

test.each(REQUIRED)('%s may not be left to its default', (name) => {
  expect(errorOf(() => rehearsalOf({ ...env, [name]: undefined }))).toMatchObject(refusal(name));
});

test('dial asks the sandbox for a port, and takes no host from it', async () => {
  const server = createServer(({ url }, response) => {
    const known = url === '/?host=node.invalid&port=50000';
    response.end(JSON.stringify(known ? { host: 'other.invalid', port: 4000 } : {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { dial } = rehearsalOf({ ...env, TALOSKIT_DIAL_URL: `http://127.0.0.1:${server.address().port}` });
  try {
    expect(await dial({ host: 'node.invalid', port: 50000 })).toEqual({ host: '127.0.0.1', port: 4000 });
    await expect(dial({ host: 'node.invalid', port: 1 })).rejects.toMatchObject({
      code: 'unreachable',
      transient: false,
    });
  } finally {
    server.close().closeAllConnections();
  }
});
