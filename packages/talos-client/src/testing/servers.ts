import { connect, createServer } from 'node:net';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { afterEach } from '@jest/globals';
import { generateSecrets, issueCertificate } from '../../../talos-config/src/secrets/index.js';
import { cosiProto, imageProto, lifecycleProto, machineProto, talosClient, timeProto } from '../index.js';

export const newAuthority = async () => (await generateSecrets({ serviceAccountKey: 'p256' })).reveal().certs.os;
const ca = await newAuthority();
export const credentials = issueCertificate({ ca, subject: { organizations: ['os:admin'] }, usage: ['client'] });

const cleanups = [];
afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

export function closedAfterTest(closable) {
  cleanups.push(() => closable.close());
  return closable;
}

export const clientFor = (endpoints, options = {}) =>
  closedAfterTest(talosClient({ endpoints: endpoints.map(({ address }) => address), credentials, ...options }));

export const refuse = (code, details) => () => Promise.reject({ code, details });
export const hang = () => new Promise(() => {});
export const answer = (message = {}) => ({ messages: [message] });
export const version = (tag) => () => answer({ version: { tag, arch: 'arm64' }, platform: { name: 'aws' } });

/** Handlers are keyed by "Service/Method", take the request (all of them, for an upload) and return the replies. */
export async function serve(handlers, { authority = ca, hosts = ['127.0.0.1'], mutual = true } = {}) {
  const server = new Server();
  const calls = [];
  for (const proto of [machineProto, cosiProto, imageProto, lifecycleProto, timeProto]) {
    const [name, service] = Object.entries(proto).find(([key]) => key.endsWith('Service'));
    for (const method of Object.values(service)) {
      const key = `${name.replace(/(Service)+$/, '')}/${method.path.split('/')[2]}`;
      if (!handlers[key]) continue;
      const handle = async (call) => {
        const requests = [];
        await new Promise((resolve) => call.on('data', (request) => requests.push(request)).on('end', resolve));
        const seen = { key, request: method.requestStream ? requests : requests[0], headers: call.metadata.getMap() };
        calls.push({ ...seen, peer: call.getPeer() });
        try {
          for (const reply of [await handlers[key](seen.request, seen.headers, call)].flat()) call.write(reply);
          call.end();
        } catch (error) {
          call.emit('error', error);
        }
      };
      const codec = proto[`${method.path.split('/')[2]}Response`];
      const serialize = (reply) => method.responseSerialize(codec ? codec.create(reply) : reply);
      server.register(method.path, handle, serialize, method.requestDeserialize, 'bidi');
    }
  }
  const { crt, key } = issueCertificate({ ca: authority, usage: ['server'], hosts });
  const pair = { cert_chain: Buffer.from(crt), private_key: Buffer.from(key.reveal()) };
  const tls = ServerCredentials.createSsl(Buffer.from(credentials.ca), [pair], mutual);
  const port = await new Promise((resolve, reject) =>
    server.bindAsync('127.0.0.1:0', tls, (error, bound) => (error ? reject(error) : resolve(bound))),
  );
  return closedAfterTest({ port, address: `127.0.0.1:${port}`, calls, close: () => server.forceShutdown() });
}

/** Passes each connection to the next target in turn. With none, it accepts and stays silent, or resets if `down`. */
export async function balancer(targets = []) {
  const state = { accepted: 0, open: new Set(), down: false };
  const server = createServer((socket) => {
    const target = targets[state.accepted++ % targets.length];
    state.open.add(socket);
    socket.on('error', () => {}).on('close', () => state.open.delete(socket));
    if (state.down) return socket.resetAndDestroy();
    if (!target) return socket.resume();
    const onward = connect(target.port, '127.0.0.1').on('error', () => socket.destroy());
    socket.on('close', () => onward.destroy());
    socket.pipe(onward).pipe(socket);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const cut = () => state.open.forEach((socket) => socket.destroy());
  const close = () => (cut(), server.close());
  const { port } = server.address();
  return closedAfterTest(Object.assign(state, { port, address: `127.0.0.1:${port}`, cut, close }));
}

export async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 5));
}
