// Runs the rules of the field table over a config.
import { plainPath } from '../documents/decoder.js';
import type { Field } from '../fields/field.js';
import { MISSING, gather, hasEntries, isSet, under, type Fault, type Reader } from '../fields/rule.js';
import { fieldsOfKind } from '../fields/table.js';
import { EMPTY, asList, asMapping, entriesOf, weakMemoize, type Value } from '../fields/value.js';
import { roleOf } from '../live/describe.js';
import type { Check } from './finding.js';

type Judge = (value: Value) => readonly Fault[];

/** Undefined for a field with no rules at any depth, which need not be visited. */
function compile(field: Field, reader: Reader): Judge | undefined {
  const judges = [...(field.rules ?? []).map((rule) => (value: Value) => rule(value, reader)), ...parts(field, reader)];
  if (judges.length === 0) return undefined;
  const judge: Judge = (value) => gather(judges, (each) => each(value));
  // Nodes share most parts of their configs, and each part is judged once.
  const once = weakMemoize((value: object & Value) => judge(value));
  return (value) => (value === null ? [] : typeof value === 'object' ? once(value) : judge(value));
}

function parts(field: Field, reader: Reader): Judge[] {
  if (field.shape === 'struct')
    return Object.entries(field.fields).flatMap(([key, member]) => memberJudge(key, member, reader) ?? []);
  const item = 'item' in field ? compile(field.item, reader) : undefined;
  if (!item) return [];
  return field.shape === 'list'
    ? [(items) => asList(items).flatMap((value, index) => under(`[${index}]`, item(value)))]
    : [(map) => entriesOf(map).flatMap(([key, value]) => under(key, item(value)))];
}

function memberJudge(key: string, member: Field, reader: Reader): Judge | undefined {
  const judge = compile(member, reader);
  if (!judge && !member.required) return undefined;
  const absent = member.shape === 'struct' && !member.nullable ? EMPTY : undefined;
  return (struct) => {
    const value = asMapping(struct)[key] ?? absent;
    const isMissing = member.required && !(member.shape === 'free' ? hasEntries(value) : isSet(value));
    if (isMissing) return [{ path: key, message: MISSING }];
    return judge && value !== undefined ? under(key, judge(value)) : [];
  };
}

const judgesByReader = new Map<string, (kind: Field) => Judge | undefined>();

export const fieldRules: Check = (config, { minor, allowUnknown = [] }) => {
  const reader = { minor, isControlPlane: roleOf(config) === 'control-plane' };
  const key = `${minor} ${reader.isControlPlane}`;
  const judgeOf = judgesByReader.get(key) ?? weakMemoize((kind: Field) => compile(kind, reader));
  judgesByReader.set(key, judgeOf);
  return gather(config.values(), ({ id, kind, body }) => {
    const fields = allowUnknown.includes(kind) ? undefined : fieldsOfKind(kind);
    const faults = (fields && judgeOf(fields)?.(body)) ?? [];
    return under(id, faults).filter(({ path }) => !allowUnknown.includes(plainPath(path.replace(id, kind))));
  });
};
