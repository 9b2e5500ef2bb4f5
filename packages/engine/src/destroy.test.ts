import { expect, test } from '@jest/globals';
import { destroyClouds } from './index.js';
import { intent } from './testing/intents.js';

test("across clouds, networks go after all else, and the spec's own last, since they lead to the others", async () => {
  const deleted = [];
  const cloud = (specZone, resources) => ({
    driver: { zones: [{ pool: { zone: { name: specZone } } }], lockStores: () => [] },
    view: {
      planDestroy: async () => ({
        intents: resources.map(([kind, zone]) => intent(zone, 'cleanup', { kind, zone, action: 'delete', label: 'x' })),
        run: async ({ ref }) => deleted.push(`${ref.kind} ${ref.name}`),
      }),
    },
  });
  const clouds = [
    cloud('kept-1', [['network', 'kept-1']]),
    cloud('other-1', [
      ['network', 'dropped-1'],
      ['server', 'dropped-1'],
    ]),
  ];
  await destroyClouds(async () => ({ clouds }), {});
  expect(deleted).toEqual(['server dropped-1', 'network dropped-1', 'network kept-1']);
});
