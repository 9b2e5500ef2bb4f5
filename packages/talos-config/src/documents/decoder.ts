import { nearestName, type Problem, type YamlInput } from '@taloskit/core';
import { isMap, isScalar, isSeq, type Node, type Pair, type YAMLMap } from 'yaml';
import { list, type Field, type ListField, type MapField, type StructField } from '../fields/field.js';
import { sourceOf, text, untyped } from '../fields/scalars.js';
import { ownValue, type Value } from '../fields/value.js';
import { childPath } from './config.js';

export interface DecodeOptions {
  /** The Talos 1.x release that will read the config. Default: any. */
  readonly minor?: number;
  /** Kinds, paths or keys to let through unchecked; or true, for all. */
  readonly allowUnknown?: readonly string[] | true;
}

/** A `$patch: delete`. With `item`, it removes the first item of the list at `keys` that has that value. */
export interface Removal {
  readonly keys: readonly string[];
  readonly item?: { readonly key: string; readonly value: string };
  readonly node: Node;
}

export interface Position {
  readonly path: string;
  /** From the document's root. Absent inside a list item, where nothing can be deleted. */
  readonly keys?: readonly string[];
}

type Entry = Pair<Node, Node | null>;

export const FIRST_WITH_LIST_FLAGS = 13;
export const pairsOf = (node: YAMLMap) => node.items as Entry[];
export const textOf = (node: unknown): string => (isScalar(node) && node.value !== null ? sourceOf(node) : '');
export const isDeletion = ({ key, value }: Entry) => textOf(key) === '$patch' && textOf(value) === 'delete';
const isNull = (node: Node | null) => node === null || (isScalar(node) && node.value === null);

/** A key that does not look like a name may be a misplaced secret, so errors do not quote it. */
export const printableName = (name: string): string => (/^[A-Za-z_$][\w$-]{0,39}$/.test(name) ? name : '(unreadable)');

/** As `allowUnknown` lists it: without the document's name and the places in lists. */
export const plainPath = (path: string): string => path.replace(/^([A-Z]\w+)\/[^.]*/, '$1').replace(/\[\d+\]/g, '');

/** Reads YAML nodes as Talos's types would. Methods return undefined for what is unset, deleted or wrong. */
export class Decoder {
  readonly problems: Problem[] = [];
  /** Where each path outside a list was set, to blame for problems found after merging. */
  readonly origins = new Map<string, Node>();
  removals: Removal[] = [];
  readonly #input: YamlInput;
  readonly #options: DecodeOptions;

  constructor(input: YamlInput, options: DecodeOptions) {
    this.#input = input;
    this.#options = options;
  }

  report(node: Node | null, path: string, message: string): void {
    this.problems.push({ ...this.#input.placeOf(node ?? undefined), path, message });
  }

  allows(name: string, path = name): boolean {
    const { allowUnknown = [] } = this.#options;
    return allowUnknown === true || allowUnknown.includes(name) || allowUnknown.includes(plainPath(path));
  }

  /** Why the target release would refuse something that arrived in Talos 1.`since`, if it would. */
  tooNew(since = 0): string | undefined {
    const { minor = Infinity } = this.#options;
    return since > minor
      ? `needs Talos 1.${since}, but the nodes run 1.${minor}; upgrade them or remove it`
      : undefined;
  }

  /** `field` is undefined for data whose types only its own text can tell. */
  value(field: Field | undefined, node: Node | null, at: Position): Value | undefined {
    if (node === null || isNull(node)) return field ? undefined : null;
    if (isMap(node) && pairsOf(node).some(isDeletion)) {
      if (at.keys) this.removals.push({ keys: at.keys, node });
      else this.report(node, at.path, 'is deleted from inside a list item; delete the whole item and add it again');
    } else if (isMap(node) && field?.shape !== 'scalar' && field?.shape !== 'list') {
      return this.mapping(field?.shape === 'free' ? undefined : field, pairsOf(node), at);
    } else if (isSeq(node) && (!field || field.shape === 'list')) {
      return this.#list(field, node.items as Node[], at);
    } else if (isSeq(node) && field?.shape === 'scalar' && field.flag) {
      const problem = this.tooNew(FIRST_WITH_LIST_FLAGS);
      if (!problem) return this.value(list(text), node, at);
      this.report(node, at.path, `is a list, which ${problem}`);
    } else {
      const value = !isScalar(node)
        ? undefined
        : !field
          ? untyped(node)
          : field.shape === 'scalar'
            ? field.read(node)
            : undefined;
      if (value !== undefined) return value;
      this.report(node, at.path, `must be ${expectation(field)}`);
    }
    return undefined;
  }

  mapping(field: StructField | MapField | undefined, pairs: readonly Entry[], at: Position): Value | undefined {
    const entries: [string, Value][] = [];
    let removed = 0;
    for (const { key: keyNode, value: node } of pairs) {
      const key = isScalar(keyNode) ? sourceOf(keyNode) : '';
      const inner = { path: childPath(at.path, key), keys: at.keys && [...at.keys, key] };
      const member = field?.shape === 'struct' ? ownValue(field.fields, key) : field?.item;
      const problem =
        field?.shape !== 'struct' ? undefined : member ? this.tooNew(member.since) : unknownKey(key, field);
      if (problem && !this.allows(key, inner.path)) {
        this.report(keyNode, childPath(at.path, printableName(key)), problem);
        continue;
      }
      if (at.keys) this.origins.set(inner.path, keyNode);
      const value = field?.shape === 'map' && isNull(node) ? emptyValue(field.item) : this.value(member, node, inner);
      if (value === undefined) removed += Number(!isNull(node));
      else if (field?.shape !== 'struct' || !isUnset(member, value)) entries.push([key, value]);
    }
    // What held only deletions must not be merged in as an empty section.
    return removed > 0 && removed === pairs.length ? undefined : Object.fromEntries(entries);
  }

  #list(field: ListField | undefined, nodes: readonly Node[], at: Position): Value | undefined {
    const items: Value[] = [];
    let removed = 0;
    for (const [index, node] of nodes.entries()) {
      const path = `${at.path}[${index}]`;
      if (at.keys && isMap(node) && pairsOf(node).some(isDeletion)) {
        const selector = pairsOf(node).find((pair) => !isDeletion(pair));
        const item = selector && { key: textOf(selector.key), value: textOf(selector.value) };
        if (item) this.removals.push({ keys: at.keys, item, node });
        else this.report(node, path, 'does not say which item to delete; add a key such as its name');
        removed++;
      } else if (isNull(node) && field?.item.shape === 'struct' && field.item.nullable) {
        this.report(node, path, 'is empty; fill it in or remove its dash');
      } else {
        const item = this.value(field?.item, node, { path });
        if (item !== undefined) items.push(item);
      }
    }
    return removed > 0 && removed === nodes.length ? undefined : items;
  }
}

const emptyValue = (field: Field): Value => (field.shape === 'scalar' ? field.zero : null);

function isUnset(field: Field | undefined, value: Value): boolean {
  return field?.shape === 'scalar' && !field.nullable && value === field.zero;
}

function expectation(field: Field | undefined): string {
  if (field?.shape === 'scalar') return field.expected;
  return field?.shape === 'list' ? 'a list; start each item with "- "' : 'a mapping of keys to values';
}

function unknownKey(key: string, { fields }: StructField): string {
  if (key === '$patch')
    return 'can only be "delete"; to replace a value, delete it in one patch and set it in the next';
  const known = Object.keys(fields);
  const nearest = nearestName(key, known);
  if (nearest) return `is not a known key; did you mean "${nearest}"?`;
  return `is not a known key; use one of ${known.join(', ')} or, if Talos has added it, list it in allowUnknown`;
}
