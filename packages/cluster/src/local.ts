// What taloskit keeps beside the cluster file. Only the default secret store is needed again.
import { readFile, readdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { TaloskitError, writePrivateFile } from '@taloskit/core';
import type { Environment } from '@taloskit/engine';
import { fileStore, type SecretStore } from '@taloskit/secret-store';
import type { Definition } from './definition.js';
import { pathIn } from './spec/files.js';

const ORIGIN = 'created-from';

export interface Local {
  readonly folder: string;
  readonly store: SecretStore;
  /** Throws if this cluster file made a cluster of another name, which a rename would leave running. */
  checkNotRenamed(): Promise<void>;
  remember(): Promise<void>;
  forget(): Promise<void>;
}

export function localOf(definition: Definition, { rehearsal }: Environment): Local {
  const { name: cluster, file, store } = definition;
  const root = pathIn(definition, '.taloskit');
  const folderOf = (name: string) => join(root, name, rehearsal === undefined ? '' : `rehearsal-${rehearsal}`);
  const folder = folderOf(cluster);
  const originOf = (name: string) => readFile(join(folderOf(name), ORIGIN), 'utf8').catch(() => undefined);
  return {
    folder,
    store: store && rehearsal === undefined ? store : fileStore({ path: join(folder, 'secrets.yaml') }),
    async checkNotRenamed() {
      for (const name of file === undefined ? [] : await readdir(root).catch(() => [])) {
        if (name === cluster || (await originOf(name)) !== basename(file ?? '')) continue;
        throw renamedError(name, cluster, `If both should exist, delete ${join(folderOf(name), ORIGIN)}.`);
      }
    },
    async remember() {
      // A run with no file keeps what an earlier one noted.
      const noted = await originOf(cluster);
      if (noted !== undefined && (file === undefined || noted === basename(file))) return;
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
