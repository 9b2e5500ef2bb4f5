import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { replaceFile, writePrivateFile } from './whole-files.js';

const home = fs.mkdtempSync(join(tmpdir(), 'taloskit-git-'));
afterAll(() => fs.rmSync(home, { recursive: true }));

function project(files = {}, { isRepository = true } = {}) {
  const root = fs.mkdtempSync(join(home, 'project-'));
  const path = (name) => join(root, name);
  const git = (...args) =>
    execFileSync('git', args, { cwd: root, env: { PATH: process.env.PATH, HOME: home }, stdio: 'pipe' }).toString();
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(path(name)), { recursive: true });
    fs.writeFileSync(path(name), text);
  }
  if (isRepository) git('init');
  function staged() {
    git('init');
    git('add', '-A');
    return git('ls-files', '-z').split('\0').filter(Boolean);
  }
  return { path, git, staged, read: (name) => fs.readFileSync(path(name), 'utf8') };
}

test("in a repository, a secret is hidden with no change to the user's files, and none of theirs is hidden", async () => {
  const files = { '.gitignore': 'dist', 'a[1] b/k': '', 'a[1] b/other/k*': '', 'other/kubeconfig': '' };
  const { path, staged, read } = project(files);
  for (const name of ['kubeconfig', 'kubeconfig', 'a[1] b/k*', '#odd! ']) await writePrivateFile(path(name), 'key');
  fs.writeFileSync(path('.kubeconfig.0123456789ab.taloskit-tmp'), 'left by a killed run');

  expect(staged()).toEqual(Object.keys(files));
  expect(read('.gitignore')).toBe('dist');
  expect(read('.git/info/exclude').match(/^\/kubeconfig$/gm)).toHaveLength(1);
});

test('a new folder keeps its secrets hidden in a repository that is made later, and when it is moved', async () => {
  const { path, staged } = project({}, { isRepository: false });
  await writePrivateFile(path('out/node.yaml'), 'key');
  fs.writeFileSync(path('out/README.md'), '');
  fs.renameSync(path('out'), path('moved'));
  expect(staged()).toEqual(['moved/.gitignore', 'moved/README.md']);
});

test('a rule that lets all YAML in is outranked, and kept', async () => {
  const { path, staged, read } = project({ '.gitignore': '!*.yaml', 'cluster.yaml': '' });
  await writePrivateFile(path('secrets.yaml'), 'key');
  expect(staged()).toEqual(['.gitignore', 'cluster.yaml']);
  expect(read('.gitignore')).toMatch(/^!\*\.yaml\n/);
});

test('a secret is hidden where a link leads, and in a linked work tree', async () => {
  const { path, git, staged } = project({ 'dotfiles/README.md': '' });
  const link = join(home, 'link');
  fs.symlinkSync(path('dotfiles/config'), link);
  await writePrivateFile(link, 'key');
  expect(staged()).toEqual(['dotfiles/README.md']);

  git('-c', 'user.name=a', '-c', 'user.email=a@example.com', 'commit', '-m', 'First');
  git('worktree', 'add', join(home, 'linked'));
  await writePrivateFile(join(home, 'linked/kubeconfig'), 'key');
  expect(git('-C', join(home, 'linked'), 'status', '--porcelain')).toBe('');
});

test("the user's own rules for .taloskit stay, and still let no secret through", async () => {
  const { path, staged, read } = project({ '.taloskit/.gitignore': 'notes\n' });
  await writePrivateFile(path('.taloskit/secrets.yaml'), 'key');
  expect(staged()).toEqual(['.taloskit/.gitignore']);
  expect(read('.taloskit/.gitignore')).toBe('notes\n');
});

test('what the user has git track in .taloskit is still written', async () => {
  const { path, staged, read } = project({ '.taloskit/.gitignore': '', '.taloskit/demo/created-from': 'a.yaml' });
  staged();
  await writePrivateFile(path('.taloskit/demo/created-from'), 'b.yaml');
  expect(read('.taloskit/demo/created-from')).toBe('b.yaml');
});

test('a folder that is far from any project gets no .gitignore, nor does a file with no secret', async () => {
  const { path } = project({}, { isRepository: false });
  await writePrivateFile(path('backup'), 'key');
  await replaceFile(path('new/cluster.yaml'), '', { holds: 'public' });
  expect(fs.readdirSync(path('.'), { recursive: true }).sort()).toEqual(['backup', 'new', 'new/cluster.yaml']);
});

test('a tracked file is refused, as no rule would hide it, even after its folder was deleted', async () => {
  const { path, staged, read } = project({ 'out/node.yaml': 'old' });
  staged();
  await expect(writePrivateFile(path('out/node.yaml'), 'key')).rejects.toThrow('git tracks');
  expect(read('out/node.yaml')).toBe('old');

  fs.rmSync(path('out'), { recursive: true });
  await expect(writePrivateFile(path('out/node.yaml'), 'key')).rejects.toThrow('git tracks');
  await replaceFile(path('out/node.yaml'), 'no secret', { holds: 'private' });
});
