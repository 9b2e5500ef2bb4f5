import * as z from 'zod';
import { invalid } from './errors.js';

export type Labels = Readonly<Record<string, string>>;
export type Selector = (labels: Labels) => boolean;

const NAME = /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i;
const HOST_LABEL = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/i;

export const isHostName = (name: string) => name.length <= 253 && name.split('.').every((x) => HOST_LABEL.test(x));
const isValue = (value: string) => value === '' || NAME.test(value);

function isKey(key: string): boolean {
  const slash = key.indexOf('/');
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || isHostName(key.slice(0, slash)));
}

export const labels = z.record(
  z.string().refine((key) => isKey(key) && !key.startsWith('hetzner.cloud/')),
  z.string().refine(isValue, 'is not a valid label value'),
);

const TERM = /^(!)?\s*([^\s=!(),]+)(?:\s*(==|=|!=)\s*(\S*)|\s+(in|notin)\s*\(([^()]*)\))?$/;

export function parseSelector(text: string): Selector {
  const terms = text.split(/,(?![^(]*\))/).map((term): Selector => {
    const [, not, key = '', sign, value = '', word, list] = TERM.exec(term.trim()) ?? [];
    const values = list?.split(',').map((each) => each.trim()) ?? [value];
    const operator = sign ?? word;
    if (!isKey(key) || !values.every(isValue) || (not && operator)) invalid('label_selector', 'is malformed');
    if (!operator) return (given) => Object.hasOwn(given, key) === !not;
    if (values.includes('')) invalid('label_selector', 'compares with no value');
    // Unlike `notin`, it finds only what has the label.
    if (operator === '!=') return (given) => Object.hasOwn(given, key) && given[key] !== value;
    const wanted = operator !== 'notin';
    return (given) => values.some((each) => each === given[key]) === wanted;
  });
  return (given) => terms.every((term) => term(given));
}
