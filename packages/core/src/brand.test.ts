import { expect, jest, test } from '@jest/globals';
import * as ours from './index.js';

test("another copy's errors and secrets are recognised, and subclasses stay apart", async () => {
  jest.resetModules();
  const theirs = await import('./index.js');
  const error = new theirs.TaloskitError('No.', { code: 'refused' });

  expect(theirs.TaloskitError).not.toBe(ours.TaloskitError);
  expect(ours.hasCode(error, 'refused')).toBe(true);
  expect(ours.reveal(new theirs.Secret('key'))).toBe('key');
  expect(error instanceof ours.UnfinishedError).toBe(false);
  expect([undefined, null, 'text', {}].some((value) => value instanceof ours.TaloskitError)).toBe(false);
});
