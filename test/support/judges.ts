import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { describe, test } from '@jest/globals';

export const judgesHome =
  process.env.TALOSKIT_JUDGES ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'taloskit/judges');

const folders = [
  ...(existsSync(judgesHome) ? readdirSync(judgesHome) : []).map((group) => join(judgesHome, group, 'bin')),
  ...(process.env.PATH ?? '').split(delimiter),
  '/usr/sbin',
];

/** The judges that are not found by their own name. */
const paths = {
  'hcloud-openapi.json': process.env.TALOSKIT_TEST_HCLOUD_OPENAPI ?? resolve('../shared/data/hcloud-openapi.json'),
  'node-oldest': join(judgesHome, 'node-oldest/bin/node'),
  'node-current': join(judgesHome, 'node-current/bin/node'),
};

const remedies = {
  'hcloud-openapi.json':
    'save https://docs.hetzner.cloud/cloud.spec.json and set TALOSKIT_TEST_HCLOUD_OPENAPI to its path',
  'root on Linux': 'run it as root where network namespaces and /dev/net/tun are allowed, such as in a virtual machine',
};

const remedy = (name) => remedies[name] ?? 'run tools/install-judges.sh';

const find = (name) =>
  (name in paths ? [paths[name]] : folders.map((folder) => join(folder, name))).find((path) => existsSync(path));

/** The path of an outside program, or of `hcloud-openapi.json`. Use it inside `describeWithJudges`. */
export function judge(name: string): string {
  const path = find(name);
  if (!path) throw new Error(`${name} is missing: ${remedy(name)}`);
  return path;
}

/** A `describe` that needs outside judges. Without them it is skipped, except under .ci/run, where it fails. */
export function describeWithJudges(names: string[], title: string, body: () => void) {
  const missing = names.find((name) => !find(name));
  if (!missing) return describe(title, body);
  if (process.env.TALOSKIT_TEST_REQUIRE_JUDGES) return test(title, () => void judge(missing));
  process.stderr.write(`Skipping "${title}": it needs ${missing}; ${remedy(missing)}.\n`);
  test.skip(title, () => {});
}
