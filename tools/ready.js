// Lets `npm start` and `npm test` work alone: installs on a fresh clone, and builds what has changed since.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const cwd = join(import.meta.dirname, '..');

// Installing runs `prepare`, which builds. Nx reports on every package, so a build is shown only if it fails.
const { status, stdout } = existsSync(join(cwd, 'node_modules/.package-lock.json'))
  ? spawnSync('npm run --silent build', { cwd, shell: true, stdio: ['ignore', 'pipe', 2] })
  : spawnSync('npm ci --include=dev --no-audit --no-fund', { cwd, shell: true, stdio: ['ignore', 2, 2] });
if (status !== 0) {
  process.stderr.write(stdout ?? '');
  process.exitCode = 1;
}
