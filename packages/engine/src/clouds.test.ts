import { expect, test } from '@jest/globals';
import { costOf, loadWithoutChanges, observeClouds } from './index.js';

test('a script that is being loaded observes no cloud, even later, while other work does', async () => {
  const asked = [];
  const view = { inventory: { zones: [], servers: [] }, platforms: {} };
  const observe = (provider) =>
    observeClouds({ drivers: [{ provider, zones: [], observe: async () => (asked.push(provider), view) }] }, {});
  let started;
  await loadWithoutChanges(async () => {
    started = new Promise((resolve) => setTimeout(resolve, 5)).then(() => observe('loaded'));
  });
  const [refusal] = await Promise.all([started.catch(({ code }) => code), observe('other')]);
  expect([refusal, asked]).toEqual(['refused', ['other']]);
});

test('prices are added up only within one currency', async () => {
  const priced = (pricedBy, currency, planned) => ({ pricedBy, currency, current: 1, planned, unpriced: [] });
  const costs = [
    { current: 0, planned: 0, unpriced: ['A'] },
    priced('B', 'EUR', 10),
    priced('C', 'USD', 7),
    priced('D', 'EUR', 5),
  ];
  const clouds = costs.map((cost) => ({ view: { cost: async () => cost } }));
  expect(await costOf({ clouds }, {})).toEqual({
    pricedBy: 'B and D',
    currency: 'EUR',
    current: 2,
    planned: 15,
    unpriced: ['A', 'C, which bills 7.00 USD a month'],
  });
});
