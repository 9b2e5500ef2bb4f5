import { checkOptions, type ClientCredentials, type Secret } from '@taloskit/core';
import { isMap } from 'yaml';
import type { SecretsBundle } from './bundle.js';
import { talosCredentials, type TalosCredentialsOptions } from './credentials.js';
import { SecretFile, formatYaml, isBlank, readCredentials, type Field, type SourceOptions } from './fields.js';
import { formatNodes, freeSuffix, nameNode, withKeys } from './merging.js';
import { encodeCredentials, isRenewal } from './pem.js';

export interface TalosconfigOptions extends TalosCredentialsOptions {
  readonly secrets: SecretsBundle;
  /** Names the context. */
  readonly cluster: string;
  readonly endpoints: readonly string[];
  /** The nodes that talosctl addresses when given none. */
  readonly nodes?: readonly string[];
}

export interface TalosAccess {
  readonly context: string;
  readonly endpoints: string[];
  readonly nodes: string[];
  readonly credentials: ClientCredentials;
}

const HINT = 'issue a new one with "taloskit talosconfig"';

/** The same options give the same bytes when `notBefore` is among them. */
export function talosconfig(settings: TalosconfigOptions): Secret {
  checkOptions('talosconfig', settings, {
    secrets: true,
    cluster: true,
    endpoints: true,
    nodes: true,
    roles: true,
    notBefore: true,
    lifetimeSeconds: true,
  });
  const { secrets, cluster, endpoints, nodes = [], ...options } = settings;
  const credentials = encodeCredentials(talosCredentials(secrets, options));
  const context = { endpoints, ...(nodes.length > 0 && { nodes }), ...credentials };
  return formatYaml({ context: cluster, contexts: { [cluster]: context } });
}

/** Reads the named context, or else the current one. */
export function parseTalosconfig(text: string, options: SourceOptions & { context?: string } = {}): TalosAccess {
  const file = new SecretFile(text, 'talosconfig', options);
  const { name, context } = chosenContext(talosconfigRoot(file), options.context);
  const list = (key: string) =>
    context
      .get(key)
      .items()
      .map((item) => item.text('give an address or a host name'));
  // Early releases of talosctl wrote a single `target`.
  const endpoints = [...list('endpoints'), context.get('target').optionalText()].filter(Boolean);
  const nodes = list('nodes');
  const fields = { ca: context.get('ca'), crt: context.get('crt'), key: context.get('key') };
  return { context: name, endpoints, nodes, credentials: readCredentials(file, fields, HINT) };
}

/**
 * Adds the fresh context and makes it current. A context of that name is renewed only if it has the same CA and roles.
 * Otherwise it stays, and the fresh one becomes NAME-1, as with `talosctl config merge`.
 */
export function mergeTalosconfig(existingText: string, fresh: Secret, options: SourceOptions = {}): Secret {
  const file = new SecretFile(existingText, 'talosconfig', options);
  if (file.input.roots().length === 0) return fresh;
  const root = talosconfigRoot(file);
  const contexts = root.get('contexts');
  const names = new Set(contexts.keys());

  const { name, context } = chosenContext(talosconfigRoot(new SecretFile(fresh.reveal(), 'new talosconfig', {})));
  const issued = { ca: context.get('ca').optionalText(), crt: context.get('crt').optionalText() };
  const isOurs = (candidate: string) => isRenewal(contexts.get(candidate).get('crt').optionalText(), issued);
  const target = name + freeSuffix((suffix) => !names.has(name + suffix) || isOurs(name + suffix));
  const values = Object.fromEntries(context.keys().map((key) => [key, context.get(key).node]));
  const merged = withKeys(names.has(target) ? contexts.get(target).node : undefined, values);
  const changes = { context: nameNode(target), contexts: withKeys(contexts.node, { [target]: merged }) };
  return formatNodes(withKeys(root.node, changes), 4);
}

function talosconfigRoot(file: SecretFile): Field {
  const expected = 'name a talosconfig, which has "context" and "contexts"';
  const root = file.root(expected);
  const { node } = root.get('contexts');
  const isUnused = isBlank(node) && root.keys().every((key) => /^contexts?$/.test(key));
  if (!isMap(node) && !isUnused) root.fail(`is another kind of file; ${expected}`);
  return root;
}

function chosenContext(root: Field, wanted?: string): { name: string; context: Field } {
  const contexts = root.get('contexts');
  const names = contexts.keys();
  const current = root.get('context').optionalText();
  const name = wanted ?? (current || (names.length === 1 ? names[0] : undefined));
  const choices = names.length > 0 ? `choose one of ${names.join(', ')}` : HINT;
  if (name === undefined) return root.get('context').fail(`is not set; ${choices}`);
  if (!names.includes(name)) contexts.fail(`lacks ${wanted ? `"${wanted}"` : 'the current context'}; ${choices}`);
  return { name, context: contexts.get(name) };
}
