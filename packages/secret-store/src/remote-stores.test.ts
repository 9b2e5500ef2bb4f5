import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { formatSecrets } from '@taloskit/talos-config';
import { secretsManagerStore, vaultStore } from './index.js';
import { fast, newBundle, printed } from './testing/contract.js';

const TOKEN = 'marked-token-value';
Object.assign(process.env, { AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: TOKEN, AWS_SESSION_TOKEN: TOKEN });
const bundle = await newBundle();
const text = formatSecrets(bundle).reveal();
const warnings = jest.spyOn(process, 'emitWarning');

let server;
let requests;
afterEach(() => server?.close().closeAllConnections());

const reply =
  (status, body, headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
const reset = (response) => response.destroy();

/** Gives the answers in turn, and the last one from then on. */
async function serve(answers) {
  requests = [];
  server = createServer((request, response) => {
    const answer = answers[requests.push(request) - 1] ?? answers.at(-1);
    request.resume().on('end', () => answer(response));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

const vault = (address, options = {}) => vaultStore({ path: 'demo', address, token: TOKEN, ...options });
const aws = (endpoint, options = {}) =>
  secretsManagerStore({ name: 'demo', region: 'eu-central-1', endpoint, ...options });
const awsError = (type, message = '', status = 400) => reply(status, { __type: type, message });
const inVault = { data: { data: { 'secrets.yaml': text } } };
const engine = reply(200, { data: { options: { version: '2' } } });

describe.each([
  ['Vault', vault, inVault],
  ['Secrets Manager', aws, { SecretString: text }],
])('%s', (_, open, found) => {
  test.each([
    ['a reset', reset],
    ["a proxy's 404", reply(404, '<html>Not found</html>')],
    ['an empty 404', reply(404, {})],
    ['an empty 200', reply(200, {})],
    ['a login page', reply(200, '<html>Log in</html>')],
    ['an overloaded server', reply(503, '<html>')],
    ['half an answer', reply(200, JSON.stringify(found).slice(0, 200))],
    ['the bundle in place of JSON', reply(200, text.slice(text.indexOf('token: ')))],
    ['a redirect', reply(307, '', { location: '/elsewhere' })],
  ])('never takes %s for absence or success, and leaks nothing', async (_, answer) => {
    const store = open(await serve([answer]));
    const events: unknown[] = [];
    const options = { ...fast, onProgress: (event) => events.push(event) };
    for (const call of [() => store.read(options), () => store.create(bundle, options)]) {
      const error = await call().catch((error) => error);
      expect(error).toMatchObject({ name: 'TaloskitError', message: expect.stringContaining(store.location) });
      const { cluster, secrets } = bundle.reveal();
      for (const value of [TOKEN, cluster.secret, secrets.bootstraptoken]) {
        expect(printed([error, events, store])).not.toContain(value.slice(0, 6));
      }
    }
    expect(requests.map(({ url }) => url)).not.toContain('/elsewhere');
  });

  test('rides out passing faults', async () => {
    const store = open(await serve([reset, reply(500, {}), reply(429, {}), reply(200, found)]));
    expect((await store.read(fast))!.reveal()).toEqual(bundle.reveal());
  });

  test('gives up on a server that hangs, and stops when told to', async () => {
    const address = await serve([() => {}]);
    await expect(open(address, { requestTimeoutMs: 20 }).read(fast)).rejects.toThrow('no answer in time');
    await expect(open(address).read({ signal: AbortSignal.timeout(20) })).rejects.toMatchObject({ code: 'aborted' });
  });
});

test('Vault: a write whose reply was lost is found again', async () => {
  const taken = reply(400, { errors: ['check-and-set parameter did not match the current version'] });
  const store = vault(await serve([engine, reset, engine, taken, reply(200, inVault)]), { namespace: 'team' });
  expect((await store.create(bundle, fast)).reveal()).toEqual(bundle.reveal());
  expect(requests[0].headers).toMatchObject({ 'x-vault-token': TOKEN, 'x-vault-namespace': 'team' });
});

test('Vault: settings are checked before any request, without being quoted', async () => {
  const error = await vaultStore({ path: 'demo', token: `${TOKEN}\nmore` })
    .read()
    .catch((error) => error);
  expect(error.problems.map(({ path }) => path)).toEqual(['address', 'token']);
  expect(printed(error)).not.toContain(TOKEN);
  expect(() => vaultStore({ path: '../../sys' })).toThrow('path is empty or has');
});

test('Secrets Manager: a write whose reply was lost is found again, though reads lag', async () => {
  const lagging = [awsError('ResourceExistsException'), awsError('ResourceNotFoundException')];
  const store = aws(await serve([reset, ...lagging, reply(200, { SecretString: text })]));
  expect((await store.create(bundle, fast)).reveal()).toEqual(bundle.reveal());
  expect(warnings).not.toHaveBeenCalled();
});

test('Secrets Manager: a refusal is passed on at once', async () => {
  const store = aws(await serve([awsError('AccessDeniedException', 'not authorized')]));
  await expect(store.read(fast)).rejects.toMatchObject({ code: 'forbidden', serviceCode: 'AccessDeniedException' });
  expect(requests).toHaveLength(1);
});

test('Secrets Manager: a missing region is named', async () => {
  const store = aws(await serve([reset]), { region: undefined });
  await expect(store.read(fast)).rejects.toMatchObject({
    code: 'invalid-input',
    hint: expect.stringContaining('AWS_REGION'),
  });
});

test.each([
  ['InvalidSignatureException', `The canonical string should have been 'x-amz-security-token:${TOKEN}'`],
  ['IncompleteSignatureException', `Authorization=${TOKEN}`],
  ['ExpiredTokenException', 'The security token included in the request is expired'],
  ['UnrecognizedClientException', 'The security token included in the request is invalid.'],
])('Secrets Manager: %s is blamed on the credentials, and quotes none', async (serviceCode, message) => {
  const error = await aws(await serve([awsError(serviceCode, message)]))
    .read(fast)
    .catch((error) => error);
  expect(error).toMatchObject({ code: 'unauthorized', serviceCode, hint: expect.stringContaining('expired') });
  expect(printed(error)).not.toContain(TOKEN);
});

test.each([
  ['Vault', vault, [engine, reply(400, { errors: [`token ${TOKEN}`, JSON.stringify({ 'secrets.yaml': text })] })]],
  ['Secrets Manager', aws, [awsError('ValidationException', `Value '${text}' failed to satisfy a constraint`)]],
])('%s: an error that quotes the request is masked', async (_, open, answers) => {
  const error = await open(await serve(answers))
    .create(bundle, fast)
    .catch((error) => error);
  const { cluster, secrets, trustdinfo } = bundle.reveal();
  expect(error.code).toBe('refused');
  for (const value of [TOKEN, cluster.secret, secrets.bootstraptoken, trustdinfo.token]) {
    expect(printed(error)).not.toContain(value.slice(0, 12));
  }
});

test('Secrets Manager: credentials that reach only the bundle are forbidden the note', async () => {
  const { note } = aws(await serve([awsError('AccessDeniedException', 'not authorized')]));
  await expect(note.read(fast)).rejects.toMatchObject({ code: 'forbidden' });
  await expect(note.write('text', { ...fast, expected: undefined })).rejects.toMatchObject({ code: 'forbidden' });
});
