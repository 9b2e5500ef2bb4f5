import { MASK } from '@taloskit/core';
import type { Field } from '../fields/field.js';
import { Literal, isList, isMapping, type Value } from '../fields/value.js';
import { isPlainFlag } from './plain-flags.js';

/** How much of a value a plan may show: all that looks harmless, only numbers and booleans, or nothing. */
export type Exposure = 'open' | 'numbers' | 'hidden';

const SECRET_NAME =
  /secret|token|pass(w|phrase|\b)|pwd|credential|key(?![a-z])|auth(?!ori[sz]ation-mode)|bearer|cookie|header|dsn/i;
/** A URL with a user or a query, a PEM block, or a bootstrap token. */
const CREDENTIAL = /\/\/[^/\s]*@|\/\/[^?\s]*\?|^[^/\s:]+:[^/\s]+@(?!sha\d)|-----BEGIN|^[a-z0-9]{6}\.[a-z0-9]{16}$/;
/** Flags hold their numbers as text. Longer ones could be a PIN or an account. */
const QUANTITY = /^(true|false|\d{1,4}[a-zA-Z]{0,2})$/;
const LONGEST_SHOWN = 300;

/** For names that users choose: flags, labels and the keys of free-form data. */
function suggestsSecret(name: string): boolean {
  return SECRET_NAME.test(name);
}

export function itemExposure(inherited: Exposure, field: Field | undefined): Exposure {
  if (field?.secret) return 'hidden';
  return field?.shape === 'free' && !field.nonSecret ? 'numbers' : inherited;
}

export function memberExposure(
  parent: { readonly field: Field | undefined; readonly exposure: Exposure },
  key: string,
  member: Field | undefined,
): Exposure {
  if (member?.shape === 'scalar' && member.flag && isPlainFlag(key)) return 'open';
  // Keys of sections, such as registries' host names, say nothing about the values inside.
  if (parent.field?.shape !== 'struct' && member?.shape !== 'struct' && suggestsSecret(key)) return 'hidden';
  // A flag that we do not know may carry a credential, whatever its name.
  return itemExposure(/extraArgs$/i.test(key) ? 'numbers' : parent.exposure, member);
}

const URL_WITH_PATH = /(\/\/[^/\s]+)(\/\S+)/g;
/** These take a token only as the user or in the query. */
const PUBLIC_HOST = /^\/\/(github\.com|raw\.githubusercontent\.com)$/;
const REGISTRY_API = /^\/v2\/?$/;

/** Nothing tells a token from a folder's name. */
function withoutUrlPaths(text: string): string {
  return text.replace(URL_WITH_PATH, (url, host: string, path: string) =>
    PUBLIC_HOST.test(host) || REGISTRY_API.test(path) ? url : `${host}/${MASK}`,
  );
}

function isHarmlessText(text: string): boolean {
  if (text.length > LONGEST_SHOWN || text.includes('\n') || CREDENTIAL.test(text)) return false;
  return !suggestsSecret(text.slice(0, Math.max(0, text.lastIndexOf('='))));
}

/** A scalar, an empty mapping or a list of scalars, ready to print. */
export function formatMasked(value: Value, exposure: Exposure): string {
  if (exposure === 'hidden') return MASK;
  if (isList(value)) return `[${value.map((item) => formatMasked(item, exposure)).join(', ')}]`;
  if (isMapping(value)) return '{}';
  if (typeof value !== 'string') return value instanceof Literal ? value.text : String(value);
  const isOpen = exposure === 'open' || isPlainFlag(/^--([\w-]+)=/.exec(value)?.[1] ?? '');
  if (isOpen ? !isHarmlessText(value) : !QUANTITY.test(value)) return MASK;
  const shown = withoutUrlPaths(value);
  // Quoting also keeps control characters away from the terminal.
  return /^[ -~]+$/.test(shown) ? shown : JSON.stringify(shown);
}
