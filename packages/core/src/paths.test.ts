import * as fs from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { localPath, storePath } from './paths.js';

test.each([
  ['~/key.txt', 'config', join(homedir(), 'key.txt')],
  ['key.txt', '~/config', join(homedir(), 'config/key.txt')],
  ['~key.txt', 'config', 'config/~key.txt'],
  ['/key.txt', 'config', '/key.txt'],
  ['backup-12:30', undefined, 'backup-12:30'],
  ['./-', undefined, './-'],
])('%s from %s is %s', (path, directory, expected) => {
  expect(localPath(path, directory)).toBe(expected);
});

test.each([
  ['s3://bucket/x', /^s3:\/\/… is a URL/],
  ['https://user:token@example.com/x', /^https:\/\/… is a URL/],
  ['-', /standard input or output/],
  ['', /empty/],
])('%j is refused', (path, message) => {
  expect(() => localPath(path, 'config')).toThrow(message);
});

test('secrets that lie in a folder named ~ are still found', () => {
  const folder = fs.mkdtempSync(join(tmpdir(), 'taloskit-paths-'));
  try {
    expect(storePath('~/secrets.yaml', folder)).toBe(join(homedir(), 'secrets.yaml'));
    fs.mkdirSync(join(folder, '~'));
    fs.writeFileSync(join(folder, '~/secrets.yaml'), '');
    expect(storePath('~/secrets.yaml', folder)).toBe(join(folder, '~/secrets.yaml'));
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
});
