// Should the guard fail, these still reach nothing: .invalid never resolves, and 127.0.0.2 is this machine.
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { output } from '../support/programs.js';
import { npmRunner } from './npm.js';

const REFUSAL = /Tests may connect only to loopback/;
const STRAY = "require('net').connect(443, 'nowhere.invalid')";
const guard = join(import.meta.dirname, '../support/loopback-only.cjs');

let server, folder;
beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'taloskit-guard-'));
  server = createServer((socket) => socket.end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterAll(async () => {
  server.close();
  await rm(folder, { recursive: true });
});

test('127.0.0.1 is let through, but no other address or name', async () => {
  const { port } = server.address();
  await once(connect(port, '127.0.0.1').resume(), 'close');
  expect(() => connect(port, '127.0.0.2')).toThrow(REFUSAL);
  expect(() => connect({ port, host: 'nowhere.invalid' })).toThrow(REFUSAL);
  await expect(fetch('http://nowhere.invalid/')).rejects.toMatchObject({
    cause: { message: expect.stringMatching(REFUSAL) },
  });
});

test('a Node process that a test starts is guarded too', async () => {
  await expect(output(process.execPath, ['-e', STRAY])).rejects.toThrow(REFUSAL);
});

test("so is a script that the packaging tests' npm starts", async () => {
  await writeFile(join(folder, 'package.json'), JSON.stringify({ scripts: { stray: `node -e "${STRAY}"` } }));
  const npm = await npmRunner(folder);
  await expect(npm(folder, 'run', 'stray')).rejects.toThrow(REFUSAL);
});

test('credentials and proxies are taken out of the environment, and the proxies kept for npm', async () => {
  const env = { HCLOUD_TOKEN: 'x', AWS_PROFILE: 'x', VAULT_TOKEN: 'x', https_proxy: 'http://proxy.invalid' };
  const { stdout } = await output(process.execPath, ['--require', guard, '-p', 'JSON.stringify(process.env)'], { env });
  const seen = JSON.parse(stdout);
  expect(Object.keys(env).filter((name) => name in seen)).toEqual([]);
  expect(JSON.parse(seen.TALOSKIT_TEST_NPM_ENV)).toEqual({ https_proxy: 'http://proxy.invalid' });
});
