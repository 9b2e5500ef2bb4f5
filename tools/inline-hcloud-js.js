// Rebuilds hcloud's transport with hcloud-js inside, so that consumers get axios 1 and not the 0.21 it asks for.
import { readFile, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
const hcloud = join(root, 'packages/hcloud');

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: [join(hcloud, 'src/transport.ts')],
  outfile: join(hcloud, 'dist/transport.js'),
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  metafile: true,
  banner: { js: "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);" },
  plugins: [
    {
      name: 'only-hcloud-js',
      setup(bundler) {
        bundler.onResolve({ filter: /./ }, ({ path, importer, kind }) => {
          const isInlined = kind === 'entry-point' || path.startsWith('hcloud-js') || importer.includes('node_modules');
          return isInlined && path !== 'axios' ? undefined : { path, external: true };
        });
      },
    },
  ],
});

const folders = new Set(Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/[^/]+/.exec(path) ?? []));
const notices = [...folders].sort().map(async (folder) => {
  const { name, version } = JSON.parse(await readFile(join(root, folder, 'package.json'), 'utf8'));
  const licence = (await readdir(join(root, folder))).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} is inlined, but has no licence file.`);
  return `${name} ${version}\n\n${await readFile(join(root, folder, licence), 'utf8')}`;
});
await writeFile(join(hcloud, 'dist/THIRD-PARTY-NOTICES.txt'), (await Promise.all(notices)).join('\n\n'));
