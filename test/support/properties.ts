import fc from 'fast-check';

/** Checks a property, with the same cases each time unless TALOSKIT_TEST_SEED is set. The check may be async. */
export function forAll(...args) {
  const check = args.pop();
  const property = fc.asyncProperty(...args, async (...values) => void (await check(...values)));
  return fc.assert(property, { seed: Number(process.env.TALOSKIT_TEST_SEED ?? 1) });
}

/** The error that `work` throws. */
export function errorOf(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error('Nothing was thrown.');
}
