import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { apply, localFolder, validate, type ApplyOptions, type ApplyResult, type ClusterPlan } from '@taloskit/cluster';
import { TaloskitError, messageOf, writePrivateFile } from '@taloskit/core';
import { shellWord } from '../display/text.js';
import type { Invocation } from '../invocation.js';
import { refuseToOverwrite } from './overwriting.js';

export async function sandbox({
  flags: { envFile = '', timeScale, aws },
  call: { signal },
  print,
}: Invocation): Promise<void> {
  refuseToOverwrite([envFile], "a sandbox's settings", (text) => text.includes('TALOSKIT_REHEARSAL='));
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

/** Applies to a sandbox of its own, whose settings stand in for the whole environment. It keeps no secrets. */
export async function rehearse(
  { flags: { file, timeScale }, call }: Invocation,
  options: ApplyOptions,
): Promise<ApplyResult> {
  const [{ providers }, { startMoto, startSandbox }] = await Promise.all([
    validate(file, { ...call, env: {} }),
    import('@taloskit/sandbox'),
  ]);
  const moto = providers.includes('aws')
    ? await startMoto({ command: 'moto_server' }).catch((error: unknown) => {
        throw new TaloskitError('Rehearsing AWS zones needs a working moto_server on the PATH.', {
          code: 'failed',
          cause: error,
          hint: 'Install moto with its server extra, such as by `pipx install "moto[server]"`.',
        });
      })
    : undefined;
  try {
    const started = await startSandbox({ timeScale, aws: moto?.url });
    const folder = await localFolder(file, { env: started.env });
    // The advice to back up the secrets is wrong for these.
    const confirm = ({ notices, ...plan }: ClusterPlan) =>
      options.confirm?.({ ...plan, notices: notices.filter((notice) => !notice.includes(folder)) }) ?? true;
    return await apply(file, { ...options, confirm, env: started.env }).finally(() =>
      Promise.all([started.close(), rm(folder, { recursive: true, force: true })]),
    );
  } finally {
    await moto?.stop();
  }
}
