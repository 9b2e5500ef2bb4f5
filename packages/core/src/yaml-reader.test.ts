import { expect, test } from '@jest/globals';
import { readYaml } from './yaml-reader.js';

const CLEAN = 'a:\n  b: 1\n  c: |\n    x\n    y\n';

test.each([
  ['a BOM', `\uFEFF${CLEAN}`],
  ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
  ['CR', CLEAN.replaceAll('\n', '\r')],
  ['document markers and blank lines', `\n---\n${CLEAN}...\n\n---\n`],
  ['a merge key', 'a:\n  <<: { b: 1, c: other }\n  c: "x\\ny\\n"\n'],
])('a file with %s reads as the clean one', (_, text) => {
  expect(readYaml(text).values()).toEqual([{ a: { b: 1, c: 'x\ny\n' } }]);
});

test('fences and no-break spaces inside a value are kept', () => {
  expect(readYaml('a: |\n  ```\n  b:\u00a0c\nd: 5\u00a0km').values()).toEqual([
    { a: '```\nb:\u00a0c\n', d: '5\u00a0km' },
  ]);
});

test.each([
  ['a fence', '```yaml\na: 1\n```\n', /^f:1:1: is a Markdown code fence/],
  ['a closing fence', 'a: 1\n```\n', /^f:2:1: is a Markdown code fence/],
  ['a no-break space after a key', 'a: 1\nb:\u00a02\nc: 3\n', /^f:2:1: has a no-break space/],
  ['a no-break space after an only key', 'a:\n  b:\u00a02\n', /^f:2:3: has a no-break space/],
  ['no-break indentation', 'a:\n\u00a0\u00a0b: 2\n', /^f:2:1: has a no-break space/],
  ['a tab', 'a:\n\tb: 2\n', /^f:2:1: is indented with a tab/],
  ['a repeated key', 'a: 1\na: 2\n', /^f:2:1: repeats the key "a"/],
  ['an alias to itself', 'a: &a [*a]', /^f:1:8: is an alias with no anchor/],
  ['deep nesting', '['.repeat(1e6), /limit of 100 levels/],
  ['a flood of faults', `[${','.repeat(50_000)}]`, /^f:1:3: is not valid YAML/],
  ['a flood of closing brackets', ']'.repeat(1e6), /^f:1:1: is not valid YAML/],
  ['a flood of values', `[${'1,'.repeat(500_000)}]`, /limit of 200000 YAML tokens/],
  ['a flood of documents', '---\n'.repeat(250_000), /file past the limit of 200000 YAML tokens/],
  ['an alias bomb', `a: &a [${'1,'.repeat(999)}]\nb: [${'*a,'.repeat(999)}]`, /^f:2:\d+: takes aliases past the limit/],
])('%s is refused at its place', (_, text, message) => {
  expect(() => readYaml(text, { file: 'f' })).toThrow(new RegExp(message.source.replace('^', '\\n  ')));
});

test('a higher limit for the file leaves the limit for one document', () => {
  const list = (length) => `[${'1,'.repeat(length)}]\n`;
  expect(readYaml(`${list(40_000)}---\n${list(40_000)}`, { maxTokens: 1e6 }).roots()).toHaveLength(2);
  expect(() => readYaml(list(80_000), { maxTokens: 1e6 })).toThrow('document past the limit');
});

test('a value is found by its key as typed', () => {
  expect(readYaml('01: { a: 1 }\n').fragment(['01']).values()).toEqual([{ a: 1 }]);
});
