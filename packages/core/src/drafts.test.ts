import * as fs from 'node:fs';
import * as promises from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, jest, test } from '@jest/globals';

const link = () => Promise.reject(Object.assign(new Error('operation not permitted'), { code: 'EPERM' }));
jest.unstable_mockModule('node:fs/promises', () => ({ ...promises, link }));
const { createFile } = await import('./whole-files.js');

const folder = fs.mkdtempSync(join(tmpdir(), 'taloskit-drafts-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

test('on a file system without hard links, one of several creators wins, and its file is private', async () => {
  const [path, texts] = [join(folder, 'file'), ['a', 'b', 'c']];
  const won = await Promise.all(texts.map((text) => createFile(path, text)));
  expect(texts.filter((_, index) => won[index])).toEqual([fs.readFileSync(path, 'utf8')]);
  expect([fs.readdirSync(folder), fs.statSync(path).mode & 0o777]).toEqual([['file'], 0o600]);
});
