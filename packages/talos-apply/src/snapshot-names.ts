// How automatic snapshots are named, and which of them go. A run that fails again and again takes one each time, for
// the same reason. Those are marked and counted apart, so that they never push out the ones from before the trouble.

const KEPT = { first: 10, repeated: 5 };
const REPEAT_WITHIN_MS = 7 * 24 * 3600_000;
const NAME = /^(\d{8}T\d{9}Z)-(.+)\.(auto|again)\.snapshot$/;

const stampOf = (ms: number) => new Date(ms).toISOString().replace(/[-:.]/g, '');

/** Newest first. Files of other names are never deleted: the user's, and those of 0.1, which promised to keep them. */
function parse(names: readonly string[]) {
  return names
    .toSorted()
    .toReversed()
    .flatMap((name) => {
      const [, stamp, reason, mark] = NAME.exec(name) ?? [];
      return stamp === undefined ? [] : { name, stamp, reason, isRepeat: mark === 'again' };
    });
}

export function nextSnapshotName(existing: readonly string[], reason: string, now: number): string {
  const isRepeat = parse(existing).some((it) => it.reason === reason && it.stamp > stampOf(now - REPEAT_WITHIN_MS));
  return `${stampOf(now)}-${reason}.${isRepeat ? 'again' : 'auto'}.snapshot`;
}

/** Those of `existing` that `added` pushes out. It stays itself, whatever the clock said. */
export function surplusSnapshots(existing: readonly string[], added: string): string[] {
  const all = [...parse([added]), ...parse(existing.filter((name) => name !== added))];
  return [
    ...all.filter(({ isRepeat }) => !isRepeat).slice(KEPT.first),
    ...all.filter(({ isRepeat }) => isRepeat).slice(KEPT.repeated),
  ].map(({ name }) => name);
}
