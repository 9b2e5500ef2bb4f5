import { childPath } from '../documents/config.js';
import type { Field, ListField, StructField } from '../fields/field.js';
import {
  EMPTY,
  Literal,
  asList,
  asMapping,
  entriesOf,
  isList,
  isMapping,
  weakMemoize,
  ownValue,
} from '../fields/value.js';
import type { Mapping, Value } from '../fields/value.js';

export interface MergeContext {
  /** From Talos 1.13 an empty flag in `extraArgs` replaces the old value. */
  readonly emptyFlagsReplace: boolean;
  readonly report: (path: string, message: string) => void;
}

interface Merge {
  readonly field: Field | undefined;
  readonly path: string;
  readonly context: MergeContext;
}

// Nodes of a pool merge the same patch into mostly the same parts, so each pair of parts is merged once.
// A patch's parts are read anew for each run, which ties the results to that run's context.
const mergerOf = weakMemoize((right: Mapping | readonly Value[]) =>
  weakMemoize((left: Mapping | readonly Value[], merge: Merge): Value => {
    if (isList(right)) return mergeLists(asList(left), right, merge);
    return merge.field?.shape === 'struct'
      ? mergeStructs(asMapping(left), right, merge.field, merge)
      : mergeMaps(asMapping(left), right, merge);
  }),
);

/** Talos's strategic merge of `right` into `left`. Neither is changed. */
export function mergeValues(left: Value, right: Value, merge: Merge): Value {
  const { field, path, context } = merge;
  if (field?.shape === 'scalar') {
    if (field.flag && (context.emptyFlagsReplace || isList(left))) return right;
    if (right === '' && !field.nullable) return left;
    return field.merge && typeof left === 'string' && typeof right === 'string' ? field.merge(left, right) : right;
  }
  if (left === null) return right;
  if (field && right === null) return left;
  if (field?.merging === 'replace') return field.shape === 'free' && entriesOf(right).length === 0 ? left : right;
  if (typeName(left) !== typeName(right)) {
    const types = `is ${typeName(right)}, but the config has ${typeName(left)} there`;
    context.report(path, `${types}; to change or clear it, delete it first with "$patch: delete"`);
    return left;
  }
  if ((isList(left) || isMapping(left)) && (isList(right) || isMapping(right))) return mergerOf(right)(left, merge);
  return right === '' || (right instanceof Literal ? right.toJSON() : right) === 0 ? left : right;
}

function typeName(value: Value): string {
  if (value === null) return 'null';
  if (value instanceof Literal) return value.type === 'integer' ? 'a whole number' : `a ${value.type}`;
  if (typeof value === 'object') return isList(value) ? 'a list' : 'a mapping';
  return typeof value === 'string' ? 'text' : typeof value === 'number' ? 'a whole number' : 'true or false';
}

function mergeMaps(left: Mapping, right: Mapping, { field, path, context }: Merge): Mapping {
  const item = field?.shape === 'map' ? field.item : undefined;
  const merged = entriesOf(right).map(([key, value]): [string, Value] => {
    const old = ownValue(left, key);
    return [
      key,
      old === undefined ? value : mergeValues(old, value, { field: item, path: childPath(path, key), context }),
    ];
  });
  return { ...left, ...Object.fromEntries(merged) };
}

function mergeStructs(left: Mapping, right: Mapping, { fields }: StructField, { path, context }: Merge): Mapping {
  const merged = entriesOf(right).map(([key, value]): [string, Value] => {
    const field = ownValue(fields, key);
    // The items of a keyed list also merge with each other.
    const old = ownValue(left, key) ?? (field?.shape === 'list' && field.keyOf ? [] : undefined);
    return [key, old === undefined ? value : mergeValues(old, value, { field, path: childPath(path, key), context })];
  });
  return { ...withoutResetFields(left, fields, right), ...Object.fromEntries(merged) };
}

/** Talos clears a `minSize` or an expression whenever a patch to its document leaves it out. */
function withoutResetFields(struct: Mapping, fields: StructField['fields'], patched: Mapping): Mapping {
  let result = struct;
  for (const key in struct) {
    const field = ownValue(fields, key);
    if (key in patched) continue;
    if (field?.merging === 'reset') result = { ...result, [key]: undefined };
    else if (field?.shape === 'struct' && !field.nullable) {
      result = { ...result, [key]: withoutResetFields(asMapping(struct[key]), field.fields, EMPTY) };
    }
  }
  return result;
}

function mergeLists(left: readonly Value[], right: readonly Value[], { field, path, context }: Merge): Value[] {
  const { item, keyOf }: Partial<ListField> = field?.shape === 'list' ? field : {};
  if (!keyOf) return [...left, ...right];
  const items = [...left];
  const indexes = new Map(left.map((old, index) => [keyOf(asMapping(old)), index] as const).reverse());
  for (const [position, value] of right.entries()) {
    const key = keyOf(asMapping(value));
    const index = key === undefined ? undefined : indexes.get(key);
    if (index === undefined) indexes.set(key, items.push(value) - 1);
    else
      items[index] = mergeValues(items[index] ?? null, value, { field: item, path: `${path}[${position}]`, context });
  }
  return items;
}
