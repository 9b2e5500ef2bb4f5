import { resolve } from 'node:path';
import { checkOptions } from '@taloskit/core';
import { PLAIN, fileBackend, noteBackend } from './disk.js';
import { storeFromBackends, type SecretStore } from './store.js';

export interface FileStoreOptions {
  /** Under a folder named `.taloskit`, that folder gets a `.gitignore`. */
  readonly path: string;
}

/** A secrets.yaml in talosctl's format, readable by its owner alone. */
export function fileStore(options: FileStoreOptions): SecretStore {
  checkOptions('fileStore', options, { path: true });
  const location = resolve(options.path);
  return storeFromBackends(fileBackend(location, PLAIN), noteBackend(location));
}
