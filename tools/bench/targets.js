// A result is `{ runs, checks, tables? }`: what was measured, by name, and how it stands against each target.
export const atMost = (what, value, limit, unit = '') => ({
  what,
  value,
  unit,
  target: `at most ${limit}${unit}`,
  met: value <= limit,
});

export const atLeast = (what, value, limit, unit = '') => ({
  what,
  value,
  unit,
  target: `at least ${limit}${unit}`,
  met: value >= limit,
});
