import { expect, jest, test } from '@jest/globals';
import { ReadCache } from './read-cache.js';

test('an answer is shared for ten minutes, but a failure or an empty list is asked again', async () => {
  const cache = new ReadCache();
  const get = (answer) => cache.get('key', async () => answer);
  await expect(cache.get('key', () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  expect([await get([]), await get(['a']), await get(['b'])]).toEqual([[], ['a'], ['a']]);

  const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 600_000);
  const later = await get(['c']);
  clock.mockRestore();
  expect(later).toEqual(['c']);
});
