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

test("a cloud's own order among its networks cannot make a circle", async () => {
  const done = [];
  const network = (zone, details) => intent(zone, 'cleanup', { kind: 'network', zone, ...details });
  const kept = network('kept-1', { action: 'delete' });
  const forgotten = { ...network('dropped-1', { action: 'update' }), after: [kept.ref] };
  const driver = { zones: [{ pool: { zone: { name: 'kept-1' } } }], lockStores: () => [] };
  const planDestroy = async () => ({ intents: [kept, forgotten], run: async ({ zone }) => done.push(zone) });
  await destroyClouds(async () => ({ clouds: [{ driver, view: { planDestroy } }] }), {});
  expect(done).toEqual(['dropped-1', 'kept-1']);
});
