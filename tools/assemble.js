// Gathers the built packages into dist/, as the root package's `taloskit/NAME` subpaths.
import { chmodSync, existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const root = join(import.meta.dirname, '..');
rmSync(join(root, 'dist'), { recursive: true, force: true });

for (const name of readdirSync(join(root, 'packages'))) {
  const folder = join(root, 'packages', name);
  for (const file of readdirSync(join(folder, 'dist'), { recursive: true })) {
    if (!/\.(js|ts|txt)$/.test(file)) continue;
    const built = join(folder, 'dist', file);
    // tsc leaves the output of deleted sources behind.
    if (!file.endsWith('.txt') && !existsSync(join(folder, 'src', file.replace(/\.(js|d\.ts)$/, '.ts')))) {
      rmSync(built);
      continue;
    }
    const target = join(root, 'dist', name, file);
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(
      target,
      readFileSync(built, 'utf8').replace(/(from |import\(|import )(['"])@taloskit\//g, '$1$2taloskit/'),
    );
  }
}
for (const bin of ['dist/cli/bin.js', 'packages/cli/dist/bin.js']) chmodSync(join(root, bin), 0o755);
