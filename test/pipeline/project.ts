import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { workspace } from '../support/cli.js';

/** A user's folder, in which scripts import the built `taloskit`. */
export function project(env = {}) {
  const space = workspace(env);
  mkdirSync(space.path('node_modules'));
  symlinkSync(join(import.meta.dirname, '../..'), space.path('node_modules/taloskit'));

  /** Runs a script with node, with `input` as all that is typed. */
  function node(args, input = '') {
    const { child, ended } = space.launch(process.execPath, args);
    child.stdin.end(input);
    return ended;
  }
  return Object.assign(space, { node });
}
