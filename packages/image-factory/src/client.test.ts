import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterEach, expect, test } from '@jest/globals';
import { imageFactory, schematicFor } from './index.js';

const fast = { timeScale: 0 };
let server;
afterEach(() => server.close().closeAllConnections());

const reply =
  (status, body, type = 'text/plain') =>
  (response) =>
    response.writeHead(status, { 'content-type': type }).end(body);
const json = (value, status = 200) => reply(status, JSON.stringify(value), 'application/json');

/** Gives the answers in turn, and the last one from then on. */
async function factoryWith(answers, options = {}) {
  const requests: string[] = [];
  server = createServer(async (request, response) => {
    requests.push(`${request.method} ${request.url} ${await text(request)}`.trim());
    (answers[requests.length - 1] ?? answers.at(-1))(response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { requests, factory: imageFactory({ url: `http://127.0.0.1:${server.address().port}`, ...options }) };
}

test("uploads the canonical text and returns the factory's id", async () => {
  const id = 'a'.repeat(64);
  const { factory, requests } = await factoryWith([json({ id }, 201)]);
  expect(await factory.upload(schematicFor({ kernelArgs: ['quiet'] }))).toBe(id);
  expect(requests).toEqual(['POST /schematics customization:\n    extraKernelArgs:\n        - quiet']);
});

test('rides out resets, overload and pages that are not its own', async () => {
  const reset = (response) => response.destroy();
  const weather = [reset, reply(429, ''), reply(502, '<html>', 'text/html'), reply(200, '<html>'), json({})];
  const { factory } = await factoryWith([...weather, json(['v1.13.9'])]);
  expect(await factory.versions(fast)).toEqual(['v1.13.9']);
});

test('gives up on a factory that hangs, and stops when told to', async () => {
  const { factory } = await factoryWith([() => {}], { requestTimeoutMs: 20 });
  await expect(factory.versions(fast)).rejects.toThrow('no answer in time');
  await expect(factory.versions({ signal: AbortSignal.timeout(5) })).rejects.toMatchObject({ code: 'aborted' });
});

test('does not repeat a request that was refused', async () => {
  const { factory, requests } = await factoryWith([reply(404, 'version not found\n')]);
  await expect(factory.extensions('1.13.99', fast)).rejects.toMatchObject({
    code: 'not-found',
    message: expect.stringContaining('HTTP 404: version not found'),
    hint: 'Check that Talos v1.13.99 is a published release.',
  });
  expect(requests).toEqual(['GET /version/v1.13.99/extensions/official']);
});

test('names every extension that the version lacks, with the nearest', async () => {
  const known = ['siderolabs/iscsi-tools', 'siderolabs/zfs'].map((name) => ({ name, ref: 'r', digest: 'd' }));
  const { factory, requests } = await factoryWith([json(known)]);
  await factory.checkExtensions('v1.13.9', []);
  expect(requests).toEqual([]);
  await factory.checkExtensions('v1.13.9', ['zfs', 'siderolabs/iscsi-tools']);
  await expect(factory.checkExtensions('v1.13.9', ['iscsi-tool', 'zfs', 'nebula'])).rejects.toMatchObject({
    problems: [
      { path: 'extensions[0]', message: expect.stringContaining('did you mean "siderolabs/iscsi-tools"?') },
      { path: 'extensions[2]', message: expect.not.stringContaining('did you mean') },
    ],
  });
});
