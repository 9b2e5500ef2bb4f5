// RFC 6902 patches, which Talos applies to the config as plain JSON.
import { MEBIBYTE } from '@taloskit/core';
import { applyPatch, type Operation } from 'rfc6902';
import { isMap, type Node, type YAMLSeq } from 'yaml';
import { canonicalBody } from '../documents/canonical.js';
import type { ConfigDocument } from '../documents/config.js';
import type { Decoder } from '../documents/decoder.js';
import { asMapping, asText } from '../fields/value.js';

export interface ReadOperation {
  readonly operation: Operation;
  readonly node: Node;
}

const NEEDS: Readonly<Record<string, string | undefined>> = {
  add: 'value',
  remove: 'path',
  replace: 'value',
  move: 'from',
  copy: 'from',
  test: 'value',
};
const POINTER = /^\/(?!(.*\/)?(__proto__|constructor|prototype)(\/|$))/s;

export function readOperations(root: YAMLSeq, decoder: Decoder): ReadOperation[] {
  return (root.items as Node[]).flatMap((node, index) => {
    const at = `[${index}]`;
    const fields = asMapping(isMap(node) ? decoder.value(undefined, node, { path: at }) : undefined);
    const [op, path, from = '/'] = [asText(fields.op), asText(fields.path), fields.from];
    const needed = NEEDS[op];
    if (typeof needed !== 'string') {
      decoder.report(node, at, `is not an RFC 6902 operation; give it an op of ${Object.keys(NEEDS).join(', ')}`);
    } else if (!POINTER.test(path) || !POINTER.test(asText(from)) || !(needed in fields)) {
      decoder.report(
        node,
        at,
        `needs a path such as /machine/install/disk${needed === 'path' ? '' : `, and "${needed}"`}`,
      );
    } else {
      decoder.origins.set(
        path
          .slice(1)
          .replace(/\/(\d+|-)(\/.*)?$/s, '')
          .replaceAll('/', '.'),
        node,
      );
      return { operation: JSON.parse(JSON.stringify(fields)) as Operation, node };
    }
    return [];
  });
}

/** Copies can double a config again and again, so their work is counted. */
const COPY_BUDGET = 16 * MEBIBYTE;

/** The document's JSON after the operations, or the first one that fails and why. */
export function applyOperations(
  main: ConfigDocument,
  operations: readonly ReadOperation[],
): string | (ReadOperation & { readonly problem: string }) {
  const data: unknown = JSON.parse(JSON.stringify(canonicalBody(main)));
  let copied = 0;
  for (const { operation, node } of operations) {
    const { op } = operation;
    if (op === 'copy') copied += JSON.stringify(data).length;
    if (copied > COPY_BUDGET) return { operation, node, problem: 'is one copy too many; use "add" instead' };
    if (succeeds(data, operation)) continue;
    const problem =
      op === 'test' ? 'does not have the value tested for' : `cannot take "${op}", as a path does not exist`;
    return { operation, node, problem: `${problem}; compare it with the rendered config` };
  }
  return JSON.stringify(data);
}

function succeeds(data: unknown, operation: Operation): boolean {
  // Talos lets "replace" add a key to a mapping.
  const mayAdd = operation.op === 'replace' && !/\/(\d+|-)$/.test(operation.path);
  try {
    return applyPatch(data, [mayAdd ? { ...operation, op: 'add' } : operation])[0] === null;
  } catch {
    // A path through a scalar. The error quotes that scalar, which may be a key.
    return false;
  }
}
