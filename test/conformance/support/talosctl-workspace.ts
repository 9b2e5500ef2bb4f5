import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from '@jest/globals';
import { judge } from '../../support/judges.js';

/** Runs talosctl's offline commands in a scratch folder that is also its HOME. Call it inside a `describe`. */
export function talosctlWorkspace() {
  let folder;
  let files = 0;
  beforeAll(() => void (folder = mkdtempSync(join(tmpdir(), 'taloskit-talosctl-'))));
  afterAll(() => rmSync(folder, { recursive: true }));

  const file = (text) => {
    const path = join(folder, `${files++}.yaml`);
    writeFileSync(path, text);
    return path;
  };
  const run = (...args) =>
    new Promise((resolve) => {
      execFile(judge('talosctl'), args, { cwd: folder, env: { HOME: folder } }, (error, stdout, stderr) =>
        resolve({ ok: !error, stdout, stderr }),
      );
    });
  return {
    file,
    run,
    patch: (config, patches) =>
      run('machineconfig', 'patch', file(config), ...patches.flatMap((patch) => ['--patch', `@${file(patch)}`])),
    validate: (config) => run('validate', '--mode', 'cloud', '--strict', '--config', file(config)),
  };
}
