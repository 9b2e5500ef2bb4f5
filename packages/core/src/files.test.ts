import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { MEBIBYTE, readTextFile } from './files.js';
import { writePrivateFile } from './whole-files.js';

const folder = fs.mkdtempSync(join(tmpdir(), 'taloskit-files-'));
const path = (name) => join(folder, name);
afterAll(() => fs.rmSync(folder, { recursive: true }));

test('a link stays a link, whether or not its target exists', async () => {
  fs.symlinkSync('dotfiles/config', path('link'));
  for (const content of ['first', 'second']) {
    await writePrivateFile(path('link'), content);
    expect(fs.readlinkSync(path('link'))).toBe('dotfiles/config');
    expect(fs.readFileSync(path('dotfiles/config'), 'utf8')).toBe(content);
  }
});

test('a readable file is replaced by a private one, not written in place', async () => {
  fs.writeFileSync(path('open'), 'old', { mode: 0o644 });
  fs.linkSync(path('open'), path('same'));
  await writePrivateFile(path('open'), 'new');
  expect(fs.statSync(path('open')).mode & 0o777).toBe(0o600);
  expect(fs.readFileSync(path('same'), 'utf8')).toBe('old');
});

test('a pipe and a loop of links are left alone', async () => {
  execFileSync('mkfifo', [path('pipe')]);
  fs.symlinkSync('loop', path('loop'));
  await expect(writePrivateFile(path('pipe'), 'x')).rejects.toThrow('not a regular file');
  await expect(writePrivateFile(path('loop'), 'x')).rejects.toThrow('form a loop');
});

test.each([
  [Buffer.alloc(MEBIBYTE + 1, 'a'), 'larger than the limit of 1 MiB'],
  [Buffer.from('a: \u00e9', 'latin1'), 'is not UTF-8'],
])('unreadable file %# is refused with the cause', async (content, cause) => {
  fs.writeFileSync(path('input'), content);
  await expect(readTextFile(path('input'))).rejects.toThrow(cause);
});
