// What taloskit keeps beside the cluster file. Only the default secret store is needed again.
import { readFile, readdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { TaloskitError, writePrivateFile } from '@taloskit/core';
import { ageStore, fileStore, secretsManagerStore, vaultStore, type SecretStore } from '@taloskit/secret-store';
import type { Environment } from './environment.js';
import { pathIn } from './spec/files.js';
import type { SpecSource } from './spec/source.js';

const ORIGIN = 'created-from';

export interface Local {
  readonly folder: string;
  readonly store: SecretStore;
  /** Throws if this cluster file made a cluster of another name, which a rename would leave running. */
  checkNotRenamed(): Promise<void>;
  remember(): Promise<void>;
  forget(): Promise<void>;
}

export function localOf(source: SpecSource, environment: Environment): Local {
  const { spec, file } = source;
  const root = pathIn(source, '.taloskit');
  const folderOf = (name: string) =>
    join(root, name, environment.rehearsal === undefined ? '' : `rehearsal-${environment.rehearsal}`);
  const folder = folderOf(spec.name);
  const originOf = (name: string) => readFile(join(folderOf(name), ORIGIN), 'utf8').catch(() => undefined);
  return {
    folder,
    store: storeOf(source, environment, folder),
    async checkNotRenamed() {
      for (const name of file === undefined ? [] : await readdir(root).catch(() => [])) {
        if (name === spec.name || (await originOf(name)) !== basename(file ?? '')) continue;
        throw renamedError(name, spec.name, `If both should exist, delete ${join(folderOf(name), ORIGIN)}.`);
      }
    },
    async remember() {
      if ((await originOf(spec.name)) === basename(file ?? '')) return;
      await writePrivateFile(join(root, '.gitignore'), '*\n');
      await writePrivateFile(join(folder, ORIGIN), basename(file ?? ''));
    },
    forget: () => rm(join(folder, ORIGIN), { force: true }),
  };
}

export function renamedError(from: string, to: string, otherwise: string): TaloskitError {
  return new TaloskitError(`A cluster cannot be renamed: "${from}" would keep running beside a new, empty "${to}".`, {
    code: 'refused',
    hint: `Set the name back to ${from}. ${otherwise}`,
  });
}

function storeOf(source: SpecSource, { rehearsal, env }: Environment, folder: string): SecretStore {
  const { secrets } = source.spec;
  if (!secrets || rehearsal !== undefined) return fileStore({ path: join(folder, 'secrets.yaml') });
  switch (secrets.store) {
    case 'file':
      return fileStore({ path: pathIn(source, secrets.path) });
    case 'age':
      return ageStore({
        ...secrets,
        path: pathIn(source, secrets.path),
        identityFile: pathIn(source, secrets.identityFile),
      });
    case 'vault':
      return vaultStore({
        ...secrets,
        address: env.VAULT_ADDR ?? '',
        token: env.VAULT_TOKEN ?? '',
        namespace: env.VAULT_NAMESPACE ?? '',
      });
    case 'aws-secrets-manager':
      return secretsManagerStore({ ...secrets, endpoint: env.AWS_ENDPOINT_URL });
  }
}
