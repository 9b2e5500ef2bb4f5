import { expect, test } from '@jest/globals';
import { checkOptions } from './options.js';

const KEYS = { forceDrain: true, limits: { nodeMs: true }, zones: { pool: true }, workers: { '*': { count: true } } };
const check = (options) => () => checkOptions('apply', options, KEYS);

test('every unknown option is named at once, with the nearest name and never its value', () => {
  const options = {
    forcedrain: 'hidden',
    limits: { nodeMS: 1 },
    zones: [{ pool: 1 }, { pol: 1 }],
    workers: { web: { cuont: 1 } },
    toString: 1,
  };
  expect(check(options)).toThrow(
    [
      'The call of apply has 5 problems:',
      'forcedrain is not a known key; did you mean "forceDrain"?',
      'limits.nodeMS is not a known key; did you mean "nodeMs"?',
      'zones.1.pol is not a known key; did you mean "pool"?',
      'workers.web.cuont is not a known key; did you mean "count"?',
      'toString is not a known key; use one of forceDrain, limits, zones, workers',
    ].join('\n  '),
  );
});

test.each([undefined, {}, { dryRun: undefined }, { limits: false, forceDrain: { any: 1 } }])('%j passes', (options) => {
  expect(check(options)).not.toThrow();
});

test.each([true, null, 'dry-run', [[]]])('%j is no options object', (options) => {
  expect(check(options)).toThrow('options is no object');
});
