import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { output } from '../support/programs.js';

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/**
 * npm alone may leave loopback, for its registry, with this machine's own settings. The scripts that it starts go
 * through a shell that puts the guard back.
 */
export async function npmRunner(scratch) {
  const shell = join(scratch, 'guarded-sh');
  const { NODE_OPTIONS, TALOSKIT_TEST_NPM_ENV, npm_config_local_prefix: checkout, ...inherited } = process.env;
  await writeFile(shell, `#!/bin/sh\nNODE_OPTIONS=${quoted(NODE_OPTIONS)} exec /bin/sh "$@"\n`, { mode: 0o755 });
  const env = {
    // The Nx that runs this suite must not steer the one that builds a clone.
    ...Object.fromEntries(Object.entries(inherited).filter(([name]) => !name.startsWith('NX_'))),
    ...JSON.parse(TALOSKIT_TEST_NPM_ENV),
    // `npm test` puts the checkout's tools on the PATH, where they would hide one that a clone lacks.
    PATH: inherited.PATH.split(delimiter)
      .filter((folder) => !(folder.startsWith(`${checkout}/`) || folder.endsWith('node_modules/.bin')))
      .join(delimiter),
    // As settings, not flags, so that they reach the npm that builds a git dependency.
    npm_config_script_shell: shell,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    npm_config_fund: 'false',
    npm_config_update_notifier: 'false',
    FORCE_COLOR: '0',
  };
  return (cwd, ...args) => output('npm', args, { cwd, env });
}
