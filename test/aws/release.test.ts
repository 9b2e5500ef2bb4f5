import { readFile } from 'node:fs/promises';
import { expect, test } from '@jest/globals';
import { onEachCloud, seeded } from '../support/rig.js';
import { storedTags } from '../support/stored-state.js';

onEachCloud(
  'a later release',
  ({ options }) => {
    test("tags every resource as 0.1 did, but for the record's format and its digest of fixed settings", async () => {
      // Written by release 0.1. Never regenerate it: live clusters hold the same.
      const released = JSON.parse(await readFile('test/aws/fixtures/release-0.1.json', 'utf8'));
      const rig = await seeded(released.spec, options);
      await rig.apply({ infraOnly: true });
      const tags = await storedTags(rig);
      expect(tags.map((line) => line.replace('record.taloskit/format=3', 'record.taloskit/format=1'))).toEqual(
        released.tags,
      );
    });
  },
  ['aws'],
);
