import { resolve } from 'node:path';
import { readTextFile } from '@taloskit/core';
import { createPrivateFile, isAbsent } from './disk.js';
import { storeFromBackend, type SecretStore } from './store.js';

export interface FileStoreOptions {
  /** Under a folder named `.taloskit`, that folder gets a `.gitignore`. */
  readonly path: string;
}

/** A secrets.yaml in talosctl's format, readable by its owner alone. */
export function fileStore({ path }: FileStoreOptions): SecretStore {
  const location = resolve(path);
  return storeFromBackend({
    location,
    get: async () => ((await isAbsent(location)) ? undefined : readTextFile(location)),
    putIfAbsent: (text) => createPrivateFile(location, text),
  });
}
