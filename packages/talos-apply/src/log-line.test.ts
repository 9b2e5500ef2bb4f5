import { expect, test } from '@jest/globals';
import { lastLogLine } from './log-line.js';

const config = 'machine: { kubelet: { extraArgs: { key: hunter2-hunter2 } } }';

test.each([
  ['earlier\nE0102 03:04:05.000006    7 run.go:72] "command failed"\n\n', '"command failed"'],
  ['{"ts":1.5,"msg":"command failed","err":"no such flag"}', 'command failed: no such flag'],
  ['\u001b[2Jred\u001b]0;title\u0007\rover\u009b\u202e', expect.stringMatching(/^red[ -~]*$/)],
  ['', undefined],
])('%j is shown without what varies or what a terminal obeys', (log, expected) => {
  expect(lastLogLine(log, config)).toEqual(expected);
});

test.each([
  ['bad value hunter2-hunter2', 'hunter2'],
  ['bad value hunter2-\u001b[0mhunter2', 'hunter2'],
  ['{"msg":"bad value \\u0068unter2-hunter2"}', 'unter2'],
  ['bad token abcdef.0123456789abcdef', '0123456789'],
  ['bad URL https://user:p@ss@proxy.example/', 'ss@'],
  ['bad header Bearer opaque', 'opaque'],
  [`bad ${'word '.repeat(58)}hunter2-hunter2`, 'hunt'],
])('%j loses its secret', (log, secret) => {
  expect(lastLogLine(log, config)).toMatch(/^bad /);
  expect(lastLogLine(log, config)).not.toContain(secret);
});
