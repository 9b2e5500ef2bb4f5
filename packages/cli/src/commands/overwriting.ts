import { readFileSync, statSync } from 'node:fs';
import { TaloskitError, fileError } from '@taloskit/core';

/** A command may replace what it wrote before. Anything else at one of its paths is the user's. */
export function refuseToOverwrite(paths: readonly string[], kind: string, isOfKind: (text: string) => boolean): void {
  const taken = paths.find((path) => {
    try {
      const found = statSync(path, { throwIfNoEntry: false });
      return found?.isFile() && found.size > 0 && !isOfKind(readFileSync(path, 'utf8'));
    } catch (error) {
      throw fileError('write', path, error);
    }
  });
  if (taken === undefined) return;
  throw new TaloskitError(`${taken} exists and is not ${kind}, so it was left alone.`, {
    code: 'refused',
    hint: 'Write somewhere else, or delete it first.',
  });
}
