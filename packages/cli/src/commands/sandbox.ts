import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { localFolder, validate } from '@taloskit/cluster';
import { TaloskitError, messageOf, writePrivateFile } from '@taloskit/core';
import { shellWord } from '../display/text.js';
import type { Invocation } from '../invocation.js';

export async function sandbox({
  flags: { envFile = '', timeScale, aws },
  call: { signal },
  print,
}: Invocation): Promise<void> {
  const { startSandbox } = await import('@taloskit/sandbox');
  const started = await startSandbox({ timeScale, aws }).catch((error: unknown) => {
    throw new TaloskitError(`The sandbox did not start: ${messageOf(error)}`, {
      code: 'failed',
      hint: 'Check that --aws names a running moto server on 127.0.0.1.',
    });
  });
  try {
    await writePrivateFile(
      envFile,
      Object.entries(started.env)
        .map(([key, value]) => `${key}=${value}\n`)
        .join(''),
    );
    const load = `set -a; . ${shellWord(envFile.includes('/') ? envFile : `./${envFile}`)}; set +a`;
    print({ envFile }, () => `The sandbox is listening; Ctrl-C stops it. To use it from another shell:\n  ${load}`);
    if (!signal.aborted) await once(signal, 'abort');
  } finally {
    await started.close();
  }
}

/** Runs against a sandbox of its own, and leaves nothing behind. */
export async function rehearse<T>(
  { flags: { file, timeScale }, call }: Invocation,
  run: (env: Record<string, string>) => Promise<T>,
): Promise<T> {
  const [{ providers }, { startMoto, startSandbox }] = await Promise.all([
    validate(file, call),
    import('@taloskit/sandbox'),
  ]);
  const moto = providers.includes('aws')
    ? await startMoto({ command: 'moto_server' }).catch((error: unknown) => {
        throw new TaloskitError(`Rehearsing AWS zones needs moto_server on the PATH: ${messageOf(error)}`, {
          code: 'failed',
          hint: 'Install moto with its server extra, such as by `pipx install "moto[server]"`.',
        });
      })
    : undefined;
  try {
    const started = await startSandbox({ timeScale, aws: moto?.url });
    const folder = await localFolder(file, { env: started.env });
    return await run(started.env).finally(() =>
      Promise.all([started.close(), rm(folder, { recursive: true, force: true })]),
    );
  } finally {
    await moto?.stop();
  }
}
