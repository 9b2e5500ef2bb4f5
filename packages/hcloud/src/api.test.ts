import { once } from 'node:events';
import { createServer } from 'node:http';
import { inspect } from 'node:util';
import { afterEach, expect, test } from '@jest/globals';
import { Secret } from '@taloskit/core';
import { Api } from './api.js';
import { createTransport } from './transport.js';

const TOKEN = 'marked-token';
const call = { timeScale: 0.0001 };
let server;
afterEach(() => server.close().closeAllConnections());

/** `answer` gives a status and a body, which is sent as it is if it is text. */
async function apiServedBy(answer, requestTimeoutMs = 30_000) {
  server = createServer(async (request, response) => {
    const [status, body] = await answer(new URL(request.url, 'http://127.0.0.1'), request, response);
    response.writeHead(status).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}/v1`;
  return new Api(createTransport({ token: new Secret(`${TOKEN}\r\n`), endpoint, requestTimeoutMs }));
}

test.each([30, null])('all pages are read, a few at a time, when last_page is %s', async (last_page) => {
  let [open, most] = [0, 0];
  const api = await apiServedBy(async ({ searchParams }) => {
    const page = Number(searchParams.get('page'));
    most = Math.max(most, ++open);
    await new Promise((resolve) => setTimeout(resolve, 5));
    open--;
    const pagination = { next_page: page < 30 ? page + 1 : null, last_page };
    return [200, { servers: [{ id: page - 1 }, { id: page }], meta: { pagination } }];
  });
  expect((await api.list('servers', {}, call)).map(({ id }) => id)).toEqual([...Array(31).keys()]);
  expect(most).toBeLessThanOrEqual(8);
});

test.each([
  [200, {}],
  [200, '<html>'],
  [404, '<html>'],
  [302, ''],
])('%i with %j is neither an empty list nor absence', async (status, body) => {
  const api = await apiServedBy(() => [status, body]);
  await expect(api.list('servers', {}, call)).rejects.toThrow(/not from Hetzner's API/);
  await expect(api.find('/servers/1', 'server', call)).rejects.toThrow(/not from Hetzner's API/);
});

test.each([
  ['echoes the token', (_, { headers }) => [401, { error: { code: 'unauthorized', message: headers.authorization } }]],
  ['is cut off in a root password', () => [201, '{"root_password": "marked-password']],
  ['never ends', (_, __, response) => new Promise(() => response.write('{'))],
])('an answer that %s gives an error without secrets', async (_, answer) => {
  const api = await apiServedBy(answer, 500);
  const request = { method: 'POST', path: '/servers', body: { user_data: 'marked-config' } };
  const error = await api.send(request, call).catch((caught) => caught);
  expect(error.message).toContain('POST /servers');
  expect(inspect([error, api], { depth: null, showHidden: true })).not.toContain('marked');
});

test('paths with /actions have an allowance of their own', async () => {
  const asked = [];
  const api = await apiServedBy(({ pathname }, _, response) => {
    const [limit, remaining] = pathname.includes('/actions') ? [7200, 0] : [3600, 3000];
    response.setHeader('RateLimit-Limit', limit).setHeader('RateLimit-Remaining', remaining);
    asked.push(pathname);
    return [200, {}];
  });
  const stop = new AbortController();
  const send = (path) => api.send({ method: 'GET', path }, { timeScale: 1000, signal: stop.signal });
  await send('/actions');

  const held = Promise.allSettled(Array.from({ length: 10 }, () => send('/servers/1/actions')));
  await send('/servers');
  await send('/networks');

  stop.abort();
  await held;
  expect(asked).toEqual(['/v1/actions', '/v1/servers', '/v1/networks']);
});
