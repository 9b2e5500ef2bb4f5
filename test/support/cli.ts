import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { afterEach } from '@jest/globals';
import { stringify } from 'yaml';
import { until } from './rig.js';

const BIN = resolve('dist/cli/bin.cjs');

const cleanUps = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

/** A folder, which is also HOME, to run the built CLI in. It and its processes go after the test. */
export function workspace(env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'taloskit-cli-'));
  cleanUps.push(() => rmSync(folder, { recursive: true, force: true }));
  const path = (name) => join(folder, name);

  /** `output` fills as the program runs; `ended` gives it with the exit code. */
  function launch(program, args, extraEnv = {}) {
    const child = spawn(program, args, {
      cwd: folder,
      env: { ...process.env, HOME: folder, ...space.env, ...extraEnv },
    });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'])
      child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    const ended = new Promise((done) => child.once('close', (code) => done({ ...output, code })));
    cleanUps.push(() => (child.kill('SIGKILL'), ended));
    return { child, output, ended };
  }

  const space = {
    folder,
    env,
    path,
    launch,
    read: (name) => readFileSync(path(name), 'utf8'),
    write(name, content) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(path(name), typeof content === 'string' ? content : stringify(content));
    },

    /** The command is words apart by spaces, or a list. */
    start: (command, { env, node } = {}) =>
      launch(node ?? BIN, [...(node ? [BIN] : []), ...(Array.isArray(command) ? command : command.split(' '))], env),
    run: (command, options) => space.start(command, options).ended,

    /** The result of a command that must succeed. */
    async json(command, options) {
      const { code, stdout, stderr } = await space.run(`${command} --json`, options);
      if (code !== 0) throw new Error(`taloskit ${command} ended with ${code}:\n${stderr}`);
      return JSON.parse(stdout);
    },

    /** Runs the CLI on a pseudo-terminal, through util-linux's `script`. */
    startInTerminal(command, env) {
      const line = `stty cols 100 rows 40; exec "$NODE" "$BIN" ${command}`;
      const terminal = { SHELL: '/bin/sh', TERM: 'xterm', NO_COLOR: '', NODE: process.execPath, BIN };
      return launch('script', ['-qefc', line, '/dev/null'], { ...terminal, ...env });
    },

    /** Starts `taloskit sandbox`, and points later commands at it. */
    async serveSandbox(flags = '--time-scale 0.002') {
      const sandbox = space.start(`sandbox --env-file sandbox.env --json ${flags}`);
      await until(() => sandbox.output.stdout.endsWith('}\n'));
      const lines = space.read(JSON.parse(sandbox.output.stdout).envFile).trim().split('\n');
      space.env = Object.fromEntries(lines.map((line) => line.split(/=(.*)/, 2)));
      return sandbox;
    },
  };
  return space;
}
