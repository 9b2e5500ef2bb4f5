// Lets `npm start` and `npm test` work alone: installs on a fresh clone, and builds what has changed since.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const cwd = join(import.meta.dirname, '..');
const run = (command) => execSync(command, { cwd, stdio: ['ignore', 2, 2] });

// Installing runs `prepare`, which builds.
run(
  existsSync(join(cwd, 'node_modules/.package-lock.json'))
    ? 'npm run --silent build'
    : 'npm ci --include=dev --no-audit --no-fund',
);
