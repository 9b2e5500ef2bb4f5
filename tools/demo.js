// `npm start`: deploys examples/multi-region.yaml into a sandbox, with the commands that a user would type.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startSandbox } from 'taloskit/sandbox';

const root = join(import.meta.dirname, '..');
const cwd = await mkdtemp(join(tmpdir(), 'taloskit-demo-'));
await cp(join(root, 'examples/multi-region.yaml'), join(cwd, 'cluster.yaml'));
await cp(join(root, 'examples/patches'), join(cwd, 'patches'), { recursive: true });
// Its settings replace any real token, and make every command refuse an endpoint that is not loopback.
const sandbox = await startSandbox({ timeScale: 0.02 });
// The command that is running takes Ctrl-C; this process stays to clean up.
process.on('SIGINT', () => undefined);

try {
  const commands = [
    'apply --yes',
    'health',
    'status',
    'talosconfig --out talosconfig',
    'kubeconfig --out kubeconfig',
    'plan',
  ];
  for (const command of commands) {
    console.log(`\n$ taloskit ${command}`);
    const env = { ...process.env, ...sandbox.env };
    const child = spawn(process.execPath, [join(root, 'dist/cli/bin.cjs'), ...command.split(' ')], {
      cwd,
      env,
      stdio: 'inherit',
    });
    const [code] = await once(child, 'exit');
    process.exitCode = code ?? 1;
    if (code !== 0) break;
  }
  console.log('\nThat was a simulated cloud: nothing was spent, and nothing is left.');
} finally {
  await sandbox.close();
  await rm(cwd, { recursive: true });
}
