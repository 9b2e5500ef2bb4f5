import { format, inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { Secret, reveal } from './index.js';

const revealing = { depth: null, showHidden: true, getters: true, customInspect: false };

test.each([
  ['a template', (secret) => `${secret}`],
  ['JSON', (secret) => JSON.stringify({ secret })],
  ['YAML', (secret) => stringify({ secret })],
  ['console.log', (secret) => format('%s %o %j', secret, secret, secret, [secret])],
  ["an error's cause", (secret) => inspect(new Error('Failed.', { cause: secret }))],
])('%s shows the mask', (_, show) => {
  for (const value of ['marked', { key: 'marked' }]) {
    expect(show(new Secret(value))).toContain('(secret)');
    expect(show(new Secret(value))).not.toContain('marked');
  }
});

test('neither a copy nor the deepest inspection has the value', () => {
  const secret = new Secret('marked');
  expect(inspect([secret, { ...secret }, structuredClone(secret)], revealing)).not.toContain('marked');
});

test('reveal takes a secret or a plain value', () => {
  expect([reveal(new Secret('a')), reveal('b')]).toEqual(['a', 'b']);
});
