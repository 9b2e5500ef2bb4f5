import { MEBIBYTE, YamlInput, nearestName, readYaml, throwProblems } from '@taloskit/core';
import { isMap, type Node } from 'yaml';
import { KIND_NAMES, MAIN, fieldsOfKind } from '../fields/table.js';
import { isMapping, type Mapping } from '../fields/value.js';
import { API_VERSION, configOf, type Config, type ConfigDocument } from './config.js';
import { Decoder, isDeletion, pairsOf, printableName, textOf, type DecodeOptions, type Removal } from './decoder.js';

/** Above the limit for one file, as a config is a sum of patches. */
const MAX_CONFIG_BYTES = 16 * MEBIBYTE;

/** One YAML document of a config or patch. */
export interface ReadDocument extends Omit<ConfigDocument, 'body'> {
  /** Absent if the document held only deletions. */
  readonly body?: Mapping;
  readonly removals: readonly Removal[];
}

export function readDocuments(input: YamlInput, decoder: Decoder): ReadDocument[] {
  const seen = new Set<string>();
  return input.roots().flatMap((root) => {
    const document = readDocument(root, decoder);
    if (!document?.body) return document ?? [];
    if (seen.has(document.id))
      decoder.report(root, document.id || 'The v1alpha1 document', 'is given twice; merge the two');
    seen.add(document.id);
    return document;
  });
}

function readDocument(root: Node, decoder: Decoder): ReadDocument | undefined {
  if (!isMap(root)) {
    decoder.report(
      root,
      '',
      'must be a mapping such as "machine: …", or a list of RFC 6902 operations; a file is read by loadYaml',
    );
    return undefined;
  }
  const header = (key: string) => textOf(root.get(key, true));
  const [kind, apiVersion, name] = [header('kind'), header('apiVersion'), header('name')];
  const fields = fieldsOfKind(kind);
  const problem = fields ? decoder.tooNew(fields.since) : unknownKind(kind);
  if (problem && !decoder.allows(kind)) {
    decoder.report(root.get('kind', true) ?? root, printableName(kind), problem);
    return undefined;
  }
  if (kind !== MAIN && (fields ? apiVersion !== API_VERSION : apiVersion === '')) {
    decoder.report(root, kind, `needs "apiVersion: ${API_VERSION}"`);
  }
  if (kind === MAIN && apiVersion !== '') {
    decoder.report(
      root,
      '',
      'has an apiVersion but no kind; add the kind, or remove it to patch "machine" or "cluster"',
    );
    return undefined;
  }

  const id = name !== '' && (!fields || 'name' in fields.fields) ? `${kind}/${name}` : kind;
  const identity = { id, kind, apiVersion: apiVersion || API_VERSION };
  decoder.origins.set(id, root);
  if (pairsOf(root).some(isDeletion)) {
    if (kind === MAIN)
      decoder.report(root, '$patch', 'cannot delete the v1alpha1 document; put it under the key to delete');
    return { ...identity, removals: [{ keys: [], node: root }] };
  }
  decoder.removals = [];
  const pairs = pairsOf(root).filter(({ key }) => !['kind', 'apiVersion'].includes(textOf(key)));
  const body = decoder.mapping(fields, pairs, { path: id, keys: [] });
  return { ...identity, body: isMapping(body) ? body : kind === MAIN ? undefined : {}, removals: decoder.removals };
}

function unknownKind(kind: string): string {
  const nearest = nearestName(kind, KIND_NAMES);
  const guess = nearest ? `did you mean "${nearest}"? If` : 'if';
  return `is not a known kind; ${guess} Talos has added it, list it in allowUnknown`;
}

/** A whole machine config, as opposed to a patch. */
export function readConfig(config: string | YamlInput, options: DecodeOptions): Config {
  const input = config instanceof YamlInput ? config : readYaml(config, { maxBytes: MAX_CONFIG_BYTES });
  const decoder = new Decoder(input, options);
  const documents = readDocuments(input, decoder);
  for (const { node } of documents.flatMap(({ removals }) => removals)) {
    decoder.report(node, '$patch', 'belongs in a patch, not in a config; check the order of the files');
  }
  if (input.roots().length === 0) decoder.report(null, '', 'is empty; give a machine config');
  throwProblems(input.file ?? 'The machine config', decoder.problems);
  return configOf(documents.map(({ removals, body = {}, ...identity }) => ({ ...identity, body })));
}
