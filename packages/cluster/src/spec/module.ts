// A cluster file that is a program.
import { AsyncLocalStorage } from 'node:async_hooks';
import { stat } from 'node:fs/promises';
import { extname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { TaloskitError, fileError, isRecord, messageOf, systemCode } from '@taloskit/core';

export const isModule = (file: string) => /^\.[cm]?[jt]s$/i.test(extname(file));

/** Global, since the bundled CLI and the module that it loads each have a copy of this package. */
const LOADING = Symbol.for('taloskit.loadingModule');
const shared = globalThis as { [LOADING]?: AsyncLocalStorage<true> };

/**
 * Whether the caller is a module that was loaded for its default export. Commands that change a cluster then do nothing,
 * or `taloskit plan -f` of a script that ends in `await apply(…)` would apply it.
 */
export const isBeingLoaded = () => shared[LOADING]?.getStore() === true;

export async function importDefault(file: string): Promise<unknown> {
  const { mtimeMs } = await stat(file).catch((error: unknown) => {
    throw fileError('read', file, error);
  });
  try {
    // The time makes `watch` see edits, which the module cache would hide.
    const load = (): Promise<unknown> => import(`${pathToFileURL(resolve(file)).href}?${mtimeMs}`);
    const module = await (shared[LOADING] ??= new AsyncLocalStorage()).run(true, load);
    if (isRecord(module) && module.default !== undefined) return module.default;
  } catch (error) {
    if (error instanceof TaloskitError) throw error;
    // A syntax error quotes the source, which may be a secret.
    const isSyntax = isRecord(error) && error.name === 'SyntaxError';
    const [cause, hint] =
      systemCode(error) === 'ERR_UNKNOWN_FILE_EXTENSION'
        ? [`Node ${process.versions.node} does not run TypeScript.`, 'Use Node 22.18 or later, or a .mjs file.']
        : [isSyntax ? 'it has a syntax error.' : messageOf(error), 'Run the file with node to see where.'];
    throw new TaloskitError(`Cannot load ${file}: ${cause}`, { code: 'invalid-input', hint });
  }
  throw new TaloskitError(`${file} has no default export.`, {
    code: 'invalid-input',
    hint: 'End it with `export default`, followed by the spec or the pipeline.',
  });
}
