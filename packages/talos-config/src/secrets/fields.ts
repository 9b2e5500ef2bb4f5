import { MEBIBYTE } from '@taloskit/core';
import { Secret, problemsError, readYaml, throwProblems } from '@taloskit/core';
import type { ClientCredentials, Problem, YamlInput } from '@taloskit/core';
import { isMap, isScalar, isSeq, stringify } from 'yaml';
import { decodeCertificate, decodeKey, fromBase64, keySecret, toBase64, type EncodedPair } from './pem.js';

export interface SourceOptions {
  /** Named in errors. */
  readonly file?: string;
}

/** Indented as talosctl does. Text that YAML 1.1 would take for something else, such as `no`, is quoted. */
export function formatYaml(data: object): Secret {
  return new Secret(stringify(data, { indent: 4, lineWidth: 0, compat: 'yaml-1.1', aliasDuplicateObjects: false }));
}

/** A scalar as it was written, so that a token of digits is not read as a number. Anything else gives "". */
export function textOf(node: unknown): string {
  return isScalar(node) && node.value !== null ? (node.source ?? '') : '';
}

export function isBlank(node: unknown): boolean {
  return node === undefined || node === null || (isScalar(node) && textOf(node) === '');
}

/** A file that holds keys. It gathers problems, which name places and never values. */
export class SecretFile {
  readonly input: YamlInput;
  readonly problems: Problem[] = [];
  readonly #subject: string;

  constructor(text: string, kind: string, { file }: SourceOptions) {
    this.input = readYaml(text, { file, maxBytes: MEBIBYTE });
    this.#subject = file ?? `The ${kind}`;
  }

  /** The only document, which must be a map. */
  root(expected: string): Field {
    const [root, second] = this.input.roots();
    const field = new Field(this, '', second ?? root);
    if (second) field.fail('starts a second YAML document; remove one of them');
    if (!isMap(root)) field.fail(`is ${root ? 'not a YAML map' : 'empty'}; ${expected}`);
    return field;
  }

  check(): void {
    throwProblems(this.#subject, this.problems);
  }

  error(): Error {
    return problemsError(this.#subject, this.problems);
  }
}

/** A place in a `SecretFile`, where there may or may not be a value. */
export class Field {
  readonly node: unknown;
  readonly #file: SecretFile;
  readonly #path: string;
  readonly #nearest: unknown;

  constructor(file: SecretFile, path: string, node: unknown, nearest: unknown = node) {
    this.node = node;
    this.#file = file;
    this.#path = path;
    this.#nearest = nearest;
  }

  /** An exact match wins; otherwise letter case is ignored. */
  get(key: string): Field {
    const pairs = isMap(this.node) ? this.node.items : [];
    const pair =
      pairs.find((item) => textOf(item.key) === key) ??
      pairs.find((item) => textOf(item.key).toLowerCase() === key.toLowerCase());
    return new Field(this.#file, this.#path ? `${this.#path}.${key}` : key, pair?.value, pair?.key ?? this.#nearest);
  }

  keys(): string[] {
    return isMap(this.node) ? this.node.items.map(({ key }) => textOf(key)) : [];
  }

  items(): Field[] {
    if (isSeq(this.node)) return this.node.items.map((item, i) => new Field(this.#file, `${this.#path}[${i}]`, item));
    if (!isBlank(this.node)) this.report('is not a list; write it as one, such as [a, b]');
    return [];
  }

  report(message: string): void {
    const node = isScalar(this.#nearest) || isMap(this.#nearest) || isSeq(this.#nearest) ? this.#nearest : undefined;
    this.#file.problems.push({ ...this.#file.input.placeOf(node), path: this.#path, message });
  }

  /** Reports a problem and throws, for when the rest of the file cannot be read. */
  fail(message: string): never {
    this.report(message);
    throw this.#file.error();
  }

  optionalText(): string {
    return textOf(this.node).trim();
  }

  /** Returns "" if it reports a problem. */
  text(hint: string): string {
    const text = this.optionalText();
    if (!text) this.report(`is ${isScalar(this.node) || !this.node ? 'missing' : 'not text'}; ${hint}`);
    return text;
  }

  /** Lines that an editor folded are joined. Returns "" if it reports a problem. */
  base64(what: string, isValid: (encoded: string) => unknown, hint: string): string {
    const encoded = this.text(hint).replace(/\s/g, '');
    // Node's decoder skips what Go's refuses.
    const isStrict = encoded.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(encoded);
    if (!encoded || (isStrict && isValid(encoded))) return encoded;
    this.report(`is not the base64 of ${what}; ${hint}`);
    return '';
  }

  certificate(hint: string): string {
    return this.base64('a PEM certificate', decodeCertificate, hint);
  }

  key(hint: string): string {
    return this.base64('a PEM private key', decodeKey, hint);
  }
}

/** A place that holds PEM text as it is, as the documents of Talos 1.14 do. It reads as its base64. */
export function plainPem(field: Field): PemField {
  const read = (what: string, isValid: (encoded: string) => unknown) => (hint: string) => {
    const encoded = field.text(hint) && toBase64(textOf(field.node));
    if (!encoded || isValid(encoded)) return encoded;
    field.report(`is not ${what}; ${hint}`);
    return '';
  };
  return {
    certificate: read('a PEM certificate', decodeCertificate),
    key: read('a PEM private key', decodeKey),
    report: (message) => field.report(message),
  };
}

export type PemField = Pick<Field, 'certificate' | 'key' | 'report'>;

export function readPair(crtField: PemField, keyField: PemField, hint: string): EncodedPair {
  const pair = { crt: crtField.certificate(hint), key: keyField.key(hint) };
  const key = decodeKey(pair.key);
  if (key && decodeCertificate(pair.crt)?.checkPrivateKey(key) === false) {
    keyField.report(`does not match its certificate; ${hint}`);
  }
  return pair;
}

/** Throws if the file has any problem so far. */
export function readCredentials(
  file: SecretFile,
  fields: Record<keyof ClientCredentials, Field>,
  hint: string,
): ClientCredentials {
  const ca = fields.ca.certificate(hint);
  const pair = readPair(fields.crt, fields.key, hint);
  const key = decodeKey(pair.key);
  if (!key || file.problems.length > 0) throw file.error();
  return { ca: fromBase64(ca), crt: fromBase64(pair.crt), key: keySecret(key) };
}
