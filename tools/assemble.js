// Gathers the built packages into dist/, as the root package's `taloskit/NAME` subpaths.
import { chmodSync, existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const root = join(import.meta.dirname, '..');
const outputsIn = (folder) => readdirSync(folder, { recursive: true }).filter((file) => /\.(js|ts|txt)$/.test(file));

const assembled = new Set();
for (const name of readdirSync(join(root, 'packages'))) {
  const folder = join(root, 'packages', name);
  for (const file of outputsIn(join(folder, 'dist'))) {
    const built = join(folder, 'dist', file);
    // tsc leaves the output of deleted sources behind.
    if (!file.endsWith('.txt') && !existsSync(join(folder, 'src', file.replace(/\.(js|d\.ts)$/, '.ts')))) {
      rmSync(built);
      continue;
    }
    // The root package's CLI is bundled instead.
    if (name === 'cli') continue;
    const target = join(root, 'dist', name, file);
    const text = readFileSync(built, 'utf8').replace(/(from |import\(|import )(['"])@taloskit\//g, '$1$2taloskit/');
    assembled.add(join(name, file));
    mkdirSync(dirname(target), { recursive: true });
    // Unchanged files are left alone, since a command may be running from them.
    if (!existsSync(target) || readFileSync(target, 'utf8') !== text) writeFileSync(target, text);
  }
}
for (const file of outputsIn(join(root, 'dist'))) {
  if (!assembled.has(file) && dirname(file) !== 'cli') rmSync(join(root, 'dist', file));
}
chmodSync(join(root, 'packages/cli/dist/bin.js'), 0o755);
