// Finds what install-judges.sh installed.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const judgesHome =
  process.env.TALOSKIT_JUDGES ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'taloskit/judges');

const pins = readFileSync(join(import.meta.dirname, 'judges.txt'), 'utf8').split('\n');

/** The full path of `GROUP/FILE`. Nothing, if the group is missing or was installed from other pins. */
export function pinned(path) {
  const [group] = path.split('/');
  const stamp = join(judgesHome, group, '.wanted');
  const isCurrent = existsSync(stamp) && pins.includes(`${group} ${readFileSync(stamp, 'utf8').trim()}`);
  return isCurrent ? join(judgesHome, path) : undefined;
}
