import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile, mkdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import * as cluster from '@taloskit/cluster';
import { TaloskitError, fileError, formatProblem, loadYaml, systemCode, type Secret } from '@taloskit/core';
import { checkConfig, patchConfig } from '@taloskit/talos-config';
import { noticeLines } from '../display/plan.js';
import { painter, plural, printable } from '../display/text.js';
import type { Invocation } from '../invocation.js';
import { nextCommands } from './next.js';

export async function init({ args: [name], flags, print }: Invocation): Promise<void> {
  const { file, provider } = flags;
  if (!/\.ya?ml$/i.test(file)) {
    throw new TaloskitError(`init writes YAML, but the file is named ${file}.`, {
      code: 'invalid-input',
      hint: 'End its name with .yaml.',
    });
  }
  const schema = join(dirname(file), 'cluster.schema.json');
  const text = cluster.starterFile({ name, provider, schemaPath: basename(schema) });
  try {
    await mkdir(dirname(file), { recursive: true });
    // The schema comes first, so that running init again refreshes it after an upgrade.
    await writeFile(schema, `${JSON.stringify(cluster.clusterSchema(), undefined, 2)}\n`);
    await writeFile(file, text, { flag: 'wx' });
  } catch (error) {
    if (systemCode(error) !== 'EEXIST') throw fileError('write', file, error);
    throw new TaloskitError(`${file} exists, and was left alone; only ${schema} was written.`, {
      code: 'refused',
      hint: 'Name a new file with -f.',
    });
  }
  const next = nextCommands(flags, [
    ['apply --sandbox', 'rehearse it, with no account'],
    ['plan', 'see what it would create, and the cost'],
    ['apply', 'create it'],
  ]);
  print({ file, schema }, () => `Wrote ${file} and ${schema}.\n\n${next}`);
}

export async function validate({ flags: { file }, call, print }: Invocation): Promise<void> {
  const result = await cluster.validate(file, call);
  const size = [
    plural(result.zones, 'zone'),
    plural(result.controlPlanes, 'control plane'),
    plural(result.workers, 'worker'),
  ];
  print(result, () =>
    [...noticeLines(result.notices, painter(process.stdout)), `${file} is valid: ${size.join(', ')}.`].join('\n'),
  );
}

export async function graph({ flags, call, print }: Invocation): Promise<void> {
  const mermaid = await cluster.graph(flags.file, call);
  print({ mermaid }, () => mermaid);
}

export async function render({ flags: { file, out = '', secrets }, call, print }: Invocation): Promise<void> {
  const { nodes, notices } = await cluster.render(file, { ...call, secretsFile: secrets });
  const files = Object.entries(nodes).map(([name, config]) => ({ path: join(out, `${name}.yaml`), config }));
  try {
    mkdirSync(out, { recursive: true, mode: 0o700 });
    // These can be rendered again, so speed counts for more than atomicity. A new file never has an old, wider mode.
    for (const { path, config } of files) {
      rmSync(path, { force: true });
      writeFileSync(path, config.reveal(), { mode: 0o600, flag: 'wx' });
    }
  } catch (error) {
    throw fileError('write', out, error);
  }
  const lines = () => [
    ...noticeLines(notices, painter(process.stdout)),
    `Wrote ${plural(files.length, 'config')} to ${out}.`,
  ];
  print({ files: files.map(({ path }) => path), notices }, () => lines().join('\n'));
}

export async function patch({
  args: [config = '', ...files],
  flags: { allowUnknown },
  print,
}: Invocation): Promise<void> {
  const base = await loadYaml(config);
  const patched = patchConfig(base, await Promise.all(files.map((file) => loadYaml(file))), { allowUnknown });
  const warnings = findingsIn(patched, allowUnknown);
  const label = painter(process.stderr)('yellow', 'Warning:');
  for (const warning of warnings) process.stderr.write(`${label} ${printable(warning)}\n`);
  print({ config: patched.reveal(), warnings }, () => patched.reveal());
}

/** Never an error: the result may be one step of several, and talosctl prints it too. */
function findingsIn(config: Secret, allowUnknown?: readonly string[]): string[] {
  try {
    return checkConfig(config, { allowUnknown });
  } catch (error) {
    if (!(error instanceof TaloskitError)) throw error;
    return error.problems.length > 0 ? error.problems.map((problem) => `${formatProblem(problem)}.`) : [error.message];
  }
}
