// Keeps files that hold secrets from `git add`. Only those very files are named, so none of the user's is hidden.
import { execFile } from 'node:child_process';
import { appendFile, mkdir, readFile, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { DRAFT_SUFFIX, publishDraft, writeDraft } from './drafts.js';
import { TaloskitError } from './errors.js';

const OWN_FOLDER = '.taloskit';
const HEADING = '# Written by taloskit: these files hold secrets.';
const ANY_DRAFT = `*${DRAFT_SUFFIX}`;

/** What git prints in that folder; undefined if it is no work tree, or there is no git. */
function git(folder: string, args: readonly string[], input?: string): Promise<string | undefined> {
  return new Promise((done) => {
    // With status 1, check-ignore says that nothing matched.
    const child = execFile('git', args, { cwd: folder, maxBuffer: Infinity }, (error, stdout) =>
      done(!error || error.code === 1 ? stdout : undefined),
    );
    child.stdin?.on('error', () => undefined).end(input);
  });
}

const linesOf = (file: string) =>
  readFile(file, 'utf8').then(
    (text) => text.split(/\r?\n/),
    () => undefined,
  );

/** Gives a `.taloskit` above this folder its `.gitignore`, unless it has one. Says whether that hides all. */
export async function ignoreOwnFolder(folder: string): Promise<boolean> {
  const parts = resolve(folder).split(sep);
  if (!parts.includes(OWN_FOLDER)) return false;
  const file = [...parts.slice(0, parts.lastIndexOf(OWN_FOLDER) + 1), '.gitignore'].join(sep);
  const lines = await linesOf(file);
  if (lines) return lines.filter(Boolean).join() === '*';
  await publishDraft(await writeDraft(file, '*\n', { mode: 0o600, isDurable: true }), file);
  return true;
}

/**
 * Has git ignore these files and their drafts, before any is written. A folder that was there already is left as it
 * is where that can be: a repository takes the rules in its `info/exclude`. Elsewhere they go in a `.gitignore`, if
 * the folder is new or lies in the current one, which may yet become a repository.
 */
export async function keepFromGit(folder: string, names: readonly string[], isNewFolder: boolean): Promise<void> {
  const place = await git(folder, ['rev-parse', '--git-path', 'info/exclude', '--show-prefix']);
  if (place === undefined && !isNewFolder && !(await isInCurrentFolder(folder))) return;
  const exposed = async () => {
    const all = [...names, ANY_DRAFT];
    const asked = all.map((name) => `./${name}\0`).join('');
    const ignored = new Set((await git(folder, ['check-ignore', '--no-index', '--stdin', '-z'], asked))?.split('\0'));
    return all.filter((name) => !ignored.has(`./${name}`));
  };
  if (place !== undefined && !isNewFolder) {
    const [exclude = '', prefix = ''] = place.split('\n');
    await addRules(resolve(await realpath(folder), exclude), prefix, await exposed());
  }
  // A rule such as `!*.yaml` outranks `info/exclude`, but not the nearest `.gitignore`.
  await addRules(join(folder, '.gitignore'), '', await exposed());
}

async function isInCurrentFolder(folder: string): Promise<boolean> {
  const way = relative(process.cwd(), await realpath(folder));
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

/** Appends, so that what the file holds survives a full disk, and another run that does the same. */
async function addRules(file: string, prefix: string, names: readonly string[]): Promise<void> {
  const lines = (await linesOf(file)) ?? [''];
  const present = new Set(lines);
  const literal = (path: string) => path.replace(/[\\*?[ ]/g, '\\$&').replace(/[\r\n]/g, '?');
  const rules = names
    .map((name) => (name === ANY_DRAFT ? name : `/${literal(prefix + name)}`))
    .filter((rule) => !present.has(rule));
  if (rules.length === 0) return;
  const lead = [...(lines.at(-1) === '' ? [] : ['']), ...(present.has(HEADING) ? [] : [HEADING])];
  await mkdir(dirname(file), { recursive: true });
  await appendFile(file, [...lead, ...rules, ''].join('\n'));
}

/** No rule hides a file that git tracks, so it must not be given secrets that it did not hold. */
export async function refuseTrackedFiles(paths: readonly string[]): Promise<void> {
  const existing = await Promise.all(paths.map((path) => realpath(path).catch(() => [])));
  const files = existing.flat();
  for (const folder of new Set(files.map((file) => dirname(file)))) {
    const tracked = new Set((await git(folder, ['ls-files', '-z']))?.split('\0'));
    const file = files.find((it) => dirname(it) === folder && tracked.has(basename(it)));
    if (file === undefined) continue;
    throw new TaloskitError(`git tracks ${file}, and would commit the keys that were to be written there.`, {
      code: 'refused',
      hint: 'Write somewhere else, or first untrack it with `git rm --cached`.',
    });
  }
}
