import { isAbsolute, join } from 'node:path';
import {
  MEBIBYTE,
  TaloskitError,
  loadYaml,
  type Patch,
  type Problem,
  type YamlInput,
  type YamlPath,
} from '@taloskit/core';
import type { SpecSource } from './source.js';

/** Charts with CRDs run to several MiB. */
export const MAX_MANIFEST_BYTES = 16 * MEBIBYTE;

export function pathIn({ directory }: Pick<SpecSource, 'directory'>, path: string): string {
  return isAbsolute(path) ? path : join(directory, path);
}

/** Reads the files that a spec names, each once, and gathers their faults in `problems`. */
export function fileReader(source: SpecSource, problems: Problem[]) {
  const files = new Map<string, Promise<YamlInput>>();

  async function read(name: string, at: YamlPath, maxBytes?: number): Promise<YamlInput[]> {
    const path = pathIn(source, name);
    const loading = files.get(path) ?? loadYaml(path, { maxBytes });
    files.set(path, loading);
    try {
      return [await loading];
    } catch (error) {
      if (!(error instanceof TaloskitError)) throw error;
      const message = `cannot be used. ${error.message} ${error.hint ?? ''}`;
      problems.push(...(error.problems.length > 0 ? error.problems : [source.problemAt(at, message)]));
      return [];
    }
  }

  async function patch(entry: string | object, at: YamlPath): Promise<Patch[]> {
    // An inline patch keeps its YAML, since Talos types each scalar by the field it lands in.
    if (typeof entry !== 'string') return [source.yaml?.fragment(at) ?? entry];
    if (!/\n|: /.test(entry)) return read(entry, at);
    problems.push(
      source.problemAt(
        at,
        'is text, which is read as a file path; write an inline patch as a map, without "|" or quotes',
      ),
    );
    return [];
  }

  return {
    patches: async (entries: readonly (string | object)[] | undefined, at: YamlPath) =>
      (await Promise.all((entries ?? []).map((entry, index) => patch(entry, [...at, index])))).flat(),
    manifests: async (names: readonly string[]) =>
      (await Promise.all(names.map((name, index) => read(name, ['manifests', index], MAX_MANIFEST_BYTES)))).flat(),
  };
}
