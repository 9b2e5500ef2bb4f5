import { readFile } from 'node:fs/promises';
import { expect, test } from '@jest/globals';
import { onEachCloud, seeded } from '../support/rig.js';
import { storedTags } from '../support/stored-state.js';

onEachCloud(
  'a later release',
  ({ options }) => {
    test('tags every resource as 0.1 did', async () => {
      // Written by release 0.1. Never regenerate it: live clusters hold the same.
      const released = JSON.parse(await readFile('test/aws/fixtures/release-0.1.json', 'utf8'));
      const rig = await seeded(released.spec, options);
      await rig.apply({ infraOnly: true });
      expect(await storedTags(rig)).toEqual(released.tags);
    });
  },
  ['aws'],
);
