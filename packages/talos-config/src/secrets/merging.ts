import { Secret } from '@taloskit/core';
import { Document, Pair, Scalar, YAMLMap, isMap, visit } from 'yaml';
import { textOf } from './fields.js';

/** The first of "", "-1", "-2" and so on that `fits`. */
export function freeSuffix(fits: (suffix: string) => boolean): string {
  for (let count = 0; ; count++) {
    const suffix = count === 0 ? '' : `-${count}`;
    if (fits(suffix)) return suffix;
  }
}

/** A copy of the map with these keys set, or removed where undefined. The map itself may be shared through an alias. */
export function withKeys(map: unknown, values: Readonly<Record<string, unknown>>): YAMLMap {
  const result = new YAMLMap();
  const pairs = new Map((isMap(map) ? map.items : []).map((pair) => [textOf(pair.key), pair]));
  for (const [key, value] of Object.entries(values)) {
    if (value === undefined) pairs.delete(key);
    else pairs.set(key, new Pair(pairs.get(key)?.key ?? nameNode(key), value));
  }
  result.items = [...pairs.values()];
  result.commentBefore = isMap(map) ? map.commentBefore : undefined;
  return result;
}

/** Quoted unless no YAML reader could take it for anything but text. */
export function nameNode(name: string): Scalar {
  const isPlain = /^[a-z][\w@.-]*$/i.test(name) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(name);
  return Object.assign(new Scalar(name), { source: name, type: isPlain ? Scalar.PLAIN : Scalar.QUOTE_DOUBLE });
}

/** Writes each scalar as it was read: a password of 0123 must not become 123. */
export function formatNodes(root: YAMLMap, indent: number): Secret {
  const document = new Document(root, { schema: 'failsafe' });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value !== 'string') node.value = textOf(node) || 'null';
    },
  });
  return new Secret(document.toString({ indent, lineWidth: 0 }));
}
