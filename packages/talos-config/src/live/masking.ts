import { MASK } from '@taloskit/core';
import { Literal, isList, isMapping, type Value } from '../fields/value.js';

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
export function suggestsSecret(name: string): boolean {
  return SECRET_NAME.test(name);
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
  if (exposure === 'numbers' ? !QUANTITY.test(value) : !isHarmlessText(value)) return MASK;
  // Quoting also keeps control characters away from the terminal.
  return /^[ -~]+$/.test(value) ? value : JSON.stringify(value);
}
