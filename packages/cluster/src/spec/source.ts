import { dirname, extname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { stat } from 'node:fs/promises';
import {
  TaloskitError,
  fileError,
  hasCode,
  isRecord,
  loadYaml,
  messageOf,
  problemsError,
  systemCode,
  unknownKeyMessage,
} from '@taloskit/core';
import type { Problem, YamlInput, YamlPath } from '@taloskit/core';
import type { z } from 'zod';
import { childSchemas, specValue } from './from-yaml.js';
import { clusterSchema, specSchema, type CheckedSpec, type ClusterSpec, type JsonSchema } from './schema.js';

/** The path of a cluster file (YAML, JSON or a module), or the spec itself. */
export type ClusterSource = string | ClusterSpec;

export interface SpecSource {
  readonly spec: CheckedSpec;
  /** For messages: the file, or "The spec". */
  readonly subject: string;
  readonly file?: string;
  /** What relative paths start from. */
  readonly directory: string;
  readonly yaml?: YamlInput;
  readonly problemAt: (path: YamlPath, message: string) => Problem;
}

const MODULE_EXTENSIONS = ['.js', '.mjs', '.cjs', '.ts', '.mts', '.cts'];

let schemas: JsonSchema[] | undefined;
const rootSchemas = () => (schemas ??= [clusterSchema()]);

export async function readSpec(source: ClusterSource, directory = '.'): Promise<SpecSource> {
  const file = typeof source === 'string' ? source : undefined;
  const { data, yaml } = file === undefined ? { data: source, yaml: undefined } : await readFile(file);
  const subject = file ?? 'The spec';
  const problemAt = (path: YamlPath, message: string): Problem => ({
    file,
    ...yaml?.placeAt(path),
    path: path.join('.'),
    message,
  });

  const result = specSchema.safeParse(data, { reportInput: true });
  if (!result.success)
    throw problemsError(
      subject,
      result.error.issues.flatMap((issue) => explain(issue, [], problemAt)),
    );
  return {
    spec: result.data,
    subject,
    file,
    directory: file === undefined ? directory : dirname(file),
    yaml,
    problemAt,
  };
}

async function readFile(file: string): Promise<{ data: unknown; yaml?: YamlInput }> {
  if (MODULE_EXTENSIONS.includes(extname(file).toLowerCase())) return { data: await importSpec(file) };
  const yaml = await loadYaml(file).catch((error: unknown) => {
    if (!hasCode(error, 'not-found')) throw error;
    throw new TaloskitError(messageOf(error), {
      code: 'not-found',
      hint: 'Name the file with -f, or write one with `taloskit init`.',
    });
  });
  const [root, second] = yaml.roots();
  if (!root || second) {
    const message = root
      ? 'starts a second document; keep one cluster in a file'
      : 'is empty; `taloskit init` writes a starter';
    throw problemsError(file, [{ ...yaml.placeOf(second), path: '', message }]);
  }
  return { data: specValue(root, rootSchemas()), yaml };
}

async function importSpec(file: string): Promise<unknown> {
  const { mtimeMs } = await stat(file).catch((error: unknown) => {
    throw fileError('read', file, error);
  });
  try {
    // The time makes `watch` see edits, which the module cache would hide.
    const module: unknown = await import(`${pathToFileURL(resolve(file)).href}?${mtimeMs}`);
    if (isRecord(module) && module.default !== undefined) return module.default;
  } catch (error) {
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
    hint: 'End it with `export default spec`.',
  });
}

const TYPE_WORDS: Record<string, string | undefined> = {
  object: 'a map',
  record: 'a map',
  array: 'a list',
  string: 'text',
  number: 'a whole number',
  int: 'a whole number',
  boolean: 'true or false',
};

/** Messages never repeat a value, which could be a patch with a secret in it. */
function explain(issue: z.core.$ZodIssue, parent: YamlPath, problemAt: SpecSource['problemAt']): Problem[] {
  const path = [...parent, ...issue.path];
  const choicesHere = () => path.reduce((choices, key) => childSchemas(choices, key), rootSchemas());
  switch (issue.code) {
    case 'unrecognized_keys': {
      const known = [...new Set(choicesHere().flatMap(({ properties = {} }) => Object.keys(properties)))];
      return issue.keys.map((key) =>
        problemAt(
          [...path, key],
          known.includes(key) ? 'does not belong to this store; remove it' : unknownKeyMessage(key, known),
        ),
      );
    }
    case 'invalid_type': {
      const wanted = TYPE_WORDS[issue.expected] ?? issue.expected;
      const state = issue.input === undefined ? 'is missing' : issue.input === null ? 'is empty' : 'has the wrong type';
      return [problemAt(path, `${state}; give ${wanted}`)];
    }
    case 'invalid_value':
      return [problemAt(path, `must be one of ${issue.values.join(', ')}`)];
    case 'too_small':
      return [
        problemAt(
          path,
          issue.origin === 'string'
            ? 'is empty; give a value or remove the key'
            : 'is out of range; give a larger number',
        ),
      ];
    case 'too_big':
      return [problemAt(path, 'is out of range; give a smaller number')];
    case 'invalid_union': {
      // The choice whose faults lie deeper is the one that the user meant.
      const meant = issue.errors.find((errors) =>
        errors.some((each) => each.path.length > 0 || each.code === 'unrecognized_keys'),
      );
      if (meant) return meant.flatMap((each) => explain(each, path, problemAt));
      const words = choicesHere().flatMap((schema) => (typeof schema.const === 'string' ? schema.const : []));
      return [problemAt(path, words.length > 0 ? `must be one of ${words.join(', ')}` : issue.message)];
    }
    default:
      return [problemAt(path, issue.message)];
  }
}
