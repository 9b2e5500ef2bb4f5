// A script that is loaded for its default export must reach no cluster, or `taloskit plan -f` would apply it.
import { AsyncLocalStorage } from 'node:async_hooks';
import { TaloskitError } from '@taloskit/core';

/** Global, since the bundled CLI and the script that it loads each have a copy of this package. */
const LOADING = Symbol.for('taloskit.loadingModule');
const shared = globalThis as { [LOADING]?: AsyncLocalStorage<true> };

/** Also covers what the script starts and does not wait for. */
export function loadWithoutChanges<T>(load: () => Promise<T>): Promise<T> {
  return (shared[LOADING] ??= new AsyncLocalStorage()).run(true, load);
}

export const isBeingLoaded = () => shared[LOADING]?.getStore() === true;

export function refuseWhileLoading(): void {
  if (!isBeingLoaded()) return;
  throw new TaloskitError('The script reads its cluster while it is being loaded as a cluster file.', {
    code: 'refused',
    hint: 'Export a pipeline, and put calls such as `plan` and `kubeconfig` under `if (process.argv[1] === import.meta.filename)`.',
  });
}
