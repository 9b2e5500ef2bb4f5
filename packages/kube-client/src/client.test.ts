import { once } from 'node:events';
import { createServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { inspect } from 'node:util';
import { afterEach, expect, test } from '@jest/globals';
import { generateSecrets, issueCertificate, kubernetesCredentials } from '@taloskit/talos-config';
import { kubeClient } from './index.js';

const secrets = await generateSecrets({ serviceAccountKey: 'p256' });
const hosts = ['203.0.113.1', '203.0.113.2', 'api.example'];
const { ca, crt, key } = issueCertificate({ ca: secrets.reveal().certs.k8s, usage: ['server'], hosts });
const cleanups = [];
afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

/** Every endpoint is dialled to one scripted server on loopback, once the ports in `detours` are used up. */
async function start(respond, { endpoints = [hosts[0]], detours = [], ...options } = {}) {
  const seen = { requests: [], connections: 0, serverNames: [] };
  const server = createServer({ ca, cert: crt, key: key.reveal(), requestCert: true }, (request, response) => {
    seen.requests.push(`${request.headers.host} ${request.method} ${request.url}`);
    const send = (status, body) =>
      response.writeHead(status).end(typeof body === 'string' ? body : JSON.stringify(body));
    respond({ request, response, send });
  });
  server.on('secureConnection', (socket) => (seen.connections++, seen.serverNames.push(socket.servername)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const dial = () => ({ host: '127.0.0.1', port: detours.shift() ?? server.address().port });
  const kube = kubeClient({ endpoints, credentials: kubernetesCredentials(secrets), dial, ...options });
  cleanups.push(() => (kube.close(), server.close().closeAllConnections()));
  return { kube, seen };
}

const ok = ({ send }) => send(200, 'ok');

test('the certificate is checked against the endpoint, not the dialled address', async () => {
  const { kube, seen } = await start(ok, { endpoints: ['203.0.113.9'] });

  await expect(kube.ready()).rejects.toMatchObject({ code: 'unauthorized', transient: false });
  expect(seen.requests).toEqual([]);
});

test.each([
  ['203.0.113.1', false],
  ['api.example:443', 'api.example'],
])('%s gives the TLS server name %s, and one connection serves many calls', async (endpoint, name) => {
  const { kube, seen } = await start(ok, { endpoints: [endpoint] });
  for (let count = 0; count < 5; count++) await kube.ready();

  expect(seen.serverNames).toEqual([name]);
});

test.each([
  ['a 503', ({ send }) => send(503, { message: 'down' })],
  ['a 429', ({ send }) => send(429, { message: 'slow down' })],
  ['an HTML page', ({ send }) => send(200, '<html>')],
  ['a reset', ({ request }) => request.socket.destroy()],
  ['half a reply', ({ request, response }) => response.write('{', () => request.socket.destroy())],
])('%s is transient, and the next endpoint takes over for good', async (_, fail) => {
  const alone = await start(fail);
  await expect(alone.kube.node('a')).rejects.toMatchObject({ transient: true });
  expect(alone.seen.requests).toHaveLength(1);

  const respond = (call) => (call.request.headers.host.startsWith(hosts[0]) ? fail(call) : call.send(404, {}));
  const { kube, seen } = await start(respond, { endpoints: hosts.slice(0, 2) });
  await kube.node('a');
  await kube.node('a');
  expect(seen.requests.map((line) => line.split(':')[0])).toEqual([hosts[0], hosts[1], hosts[1]]);
});

test('a connection that a balancer hands to a dead control plane is given up early, and made again', async () => {
  const dead = createTcpServer((socket) => socket.on('error', () => {}).resume());
  await once(dead.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => dead.close());
  const { kube, seen } = await start(ok, { detours: [dead.address().port] });

  await kube.ready();

  expect(seen.requests).toHaveLength(1);
});

test('a silent server times out, and an abort ends the call', async () => {
  const silent = await start(() => {}, { requestTimeoutMs: 50 });
  await expect(silent.kube.ready()).rejects.toMatchObject({
    transient: true,
    message: expect.stringContaining('50 ms'),
  });

  const controller = new AbortController();
  const { kube } = await start(() => controller.abort());
  await expect(kube.ready({ signal: controller.signal })).rejects.toMatchObject({ code: 'aborted' });
});

test('a refusal is not tried elsewhere', async () => {
  const { kube, seen } = await start(({ send }) => send(403, { reason: 'Forbidden' }), { endpoints: hosts });

  await expect(kube.nodes()).rejects.toMatchObject({ code: 'forbidden', serviceCode: 'Forbidden' });
  expect(seen.requests).toHaveLength(1);
});

test('a hundred calls share at most 16 connections', async () => {
  const { kube, seen } = await start(ok);
  await Promise.all(Array.from({ length: 100 }, () => kube.ready()));

  expect(seen.requests).toHaveLength(100);
  expect(seen.connections).toBeLessThanOrEqual(16);
});

test('lists follow the continue token', async () => {
  const { kube } = await start(({ request, send }) => {
    const isLast = request.url.endsWith('continue=a%2Bb');
    send(200, { metadata: { continue: isLast ? '' : 'a+b' }, items: [{ metadata: { name: isLast ? 'two' : 'one' } }] });
  });

  expect((await kube.nodes()).map(({ name }) => name)).toEqual(['one', 'two']);
});

test('a name stays a name', async () => {
  const { kube, seen } = await start(({ send }) => send(404, {}));
  await kube.deleteNode('a/b?c');
  await expect(kube.deleteNode('')).rejects.toMatchObject({ code: 'invalid-input' });

  expect(seen.requests).toEqual([`${hosts[0]}:6443 DELETE /api/v1/nodes/a%2Fb%3Fc`]);
});

test('a readiness failure names the failing checks', async () => {
  const { kube } = await start(({ send }) => send(500, '[+]ping ok\n[-]etcd failed: reason withheld\n'));

  await expect(kube.ready()).rejects.toThrow('failing checks: etcd');
});

test("a webhook's echo of a value, and the client's key, stay out of sight", async () => {
  const message = 'admission webhook "guard.example" denied the request: MARKED is too short';
  const { kube } = await start(({ send }) => send(400, { message }));

  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec: 'MARKED' };
  const error = await kube.apply(pod, { fieldManager: 'test' }).catch((thrown) => thrown);

  expect(error.message).toContain('"guard.example" denied');
  expect(inspect([error, kube], { depth: null, showHidden: true })).not.toMatch(/MARKED|PRIVATE KEY/);
});
