import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { Secret } from '@taloskit/core';
import { formatSecrets } from '@taloskit/talos-config';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { ageStore, fileStore, loadOrCreateSecrets, memoryStore } from './index.js';
import { fast, newBundle, printed, storeContract } from './testing/contract.js';

const home = fs.mkdtempSync(join(tmpdir(), 'taloskit-stores-'));
afterAll(() => fs.rmSync(home, { recursive: true }));
const folder = () => fs.mkdtempSync(join(home, 'case-'));

function saved(content) {
  const path = join(folder(), 'file');
  fs.writeFileSync(path, content);
  return path;
}

const bundle = await newBundle();
const identity = await generateIdentity();
const identityFile = saved(`\uFEFF# created today\r\n\r\n${identity}\r\n`);

describe('the memory store', () => {
  const stores = {};
  storeContract((name) => (stores[name] ??= memoryStore()));

  test('refuses a bundle that would not read back', async () => {
    const store = memoryStore();
    await expect(store.create(new Secret({ ...bundle.reveal(), trustdinfo: { token: '' } }))).rejects.toThrow(
      'missing',
    );
    expect(await store.read()).toBeUndefined();
  });
});

describe.each([
  ['file', (path) => fileStore({ path })],
  ['age', (path) => ageStore({ path, identityFile })],
])('the %s store', (kind, at) => {
  const shared = folder();
  storeContract((name) => at(join(shared, name)));

  test('writes one private file, which git sees only if it is encrypted and outside .taloskit', async () => {
    const root = folder();
    await at(join(root, '.taloskit/demo/secrets.yaml')).create(bundle);
    await at(join(root, 'kept/secrets.yaml')).create(bundle);
    await at(join(root, 'kept/secrets.yaml')).note.write('text', { expected: undefined });
    expect(fs.readdirSync(join(root, '.taloskit/demo'))).toEqual(['secrets.yaml']);
    const mode = (path) => fs.statSync(join(root, path)).mode & 0o777;
    expect([mode('.taloskit/demo'), mode('.taloskit/demo/secrets.yaml')]).toEqual([0o700, 0o600]);

    const git = (...args) => spawnSync('git', args, { cwd: root, env: { PATH: process.env.PATH, HOME: root } });
    git('init');
    const seen = [kind === 'age' ? 'secrets.yaml' : '.gitignore', 'secrets.yaml.note'];
    expect(git('status', '--porcelain', '-uall').stdout.toString()).toBe(
      seen.map((name) => `?? kept/${name}\n`).join(''),
    );
  });

  test.each([
    ['empty', () => ''],
    ['cut short', (text) => text.slice(0, text.length / 2)],
    ['binary', () => '\0\xff\xfe'],
  ])('a file that is %s is an error, and stays as it is', async (_, damage) => {
    const path = join(folder(), 'secrets');
    await at(path).create(bundle);
    const damaged = damage(fs.readFileSync(path, 'utf8'));
    fs.writeFileSync(path, damaged, 'latin1');
    for (const call of [() => loadOrCreateSecrets(at(path), fast), () => at(path).create(bundle, fast)]) {
      await expect(call()).rejects.toMatchObject({ code: 'invalid-input', message: expect.stringContaining(path) });
    }
    expect(fs.readFileSync(path, 'latin1')).toBe(damaged);
  });

  test('takes neither a folder nor a broken link for absence', async () => {
    const link = join(folder(), 'link');
    fs.symlinkSync(join(home, 'unmounted'), link);
    await expect(at(folder()).read()).rejects.toThrow('it is a folder');
    await expect(at(join(identityFile, 'below')).read()).rejects.toThrow('not a folder');
    await expect(at(link).read()).rejects.toThrow('leads nowhere');
    await expect(at(join(link, 'demo/secrets.yaml')).read()).rejects.toThrow('leads nowhere');
  });

  test('shows the file whole or not at all, at every moment at which a run could be killed', async () => {
    const path = join(folder(), 'secrets');
    const sizes = new Set();
    let isDone = false;
    const creating = at(path)
      .create(bundle)
      .finally(() => (isDone = true));
    for (; !isDone; await new Promise(setImmediate)) sizes.add(fs.statSync(path, { throwIfNoEntry: false })?.size);
    await creating;
    expect([...sizes.add(fs.statSync(path).size)]).toEqual([undefined, fs.statSync(path).size]);
  });

  test('reads a file that was checked out with a BOM and CRLF', async () => {
    const path = join(folder(), 'secrets');
    await at(path).create(bundle);
    const copy = saved(`\uFEFF${fs.readFileSync(path, 'utf8').replaceAll('\n', '\r\n')}`);
    expect((await at(copy).read())!.reveal()).toEqual(bundle.reveal());
  });
});

test("the file store leaves the user's own .gitignore alone, and writes talosctl's format", async () => {
  const own = join(folder(), '.taloskit');
  fs.mkdirSync(own);
  fs.writeFileSync(join(own, '.gitignore'), 'secrets.yaml\n');
  await fileStore({ path: join(own, 'secrets.yaml') }).create(bundle);
  expect(fs.readFileSync(join(own, '.gitignore'), 'utf8')).toBe('secrets.yaml\n');
  expect(fs.readFileSync(join(own, 'secrets.yaml'), 'utf8')).toBe(formatSecrets(bundle).reveal());
});

describe('age keys', () => {
  test('the creator and each recipient can open the file, and no one else', async () => {
    const path = join(folder(), 'secrets.age');
    const [colleague, stranger] = [await generateIdentity(), await generateIdentity()];
    await ageStore({ path, identityFile, recipients: [await identityToRecipient(colleague)] }).create(bundle);
    const read = (identityFile) => ageStore({ path, identityFile }).read();
    expect((await read(identityFile))!.reveal()).toEqual(bundle.reveal());
    expect((await read(saved(`${stranger}\n${colleague}`)))!.reveal()).toEqual(bundle.reveal());
    await expect(read(saved(stranger))).rejects.toThrow('not encrypted to a key in');
    await expect(read(join(home, 'missing'))).rejects.toThrow('does not exist');
  });

  test.each([
    [{ identityFile: saved(identity.slice(0, -1)) }, ':1: is not an age secret key'],
    [{ identityFile: saved('# none\n') }, 'holds no key'],
    [{ identityFile: identity }, 'identityFile is a key, not a path'],
    [{ identityFile, recipients: [identity] }, 'recipients[0] is not an age public key'],
  ])('a bad key is refused unquoted, and nothing is written (%#)', async (options, message) => {
    const root = folder();
    const error = await ageStore({ path: join(root, 'secrets.age'), ...options })
      .create(bundle)
      .catch((error) => error);
    expect(error.message).toContain(message);
    expect(printed(error).toUpperCase()).not.toContain(identity.slice(20, 40));
    expect(fs.readdirSync(root)).toEqual([]);
  });
});
