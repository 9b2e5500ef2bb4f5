import fc from 'fast-check';

const FIRST_SEED = Number(process.env.TALOSKIT_TEST_SEED ?? 1);
const RUNS = Number(process.env.TALOSKIT_TEST_RUNS ?? 2);

/** A run on moto takes several times as long, so AWS gets a quarter of them. */
export const seedsFor = (provider) =>
  Array.from({ length: provider === 'aws' ? Math.ceil(RUNS / 4) : RUNS }, (_, index) => FIRST_SEED + index);

export function picker(seed) {
  const dice = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 200 });
  return (choices) => choices[dice.pop() % choices.length];
}
