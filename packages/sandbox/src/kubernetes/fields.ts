// Field management: who set which field, and the merge that server-side apply makes from it.
import { isDeepStrictEqual } from 'node:util';
import type { Resource } from './catalog.js';
import { ApiError, copy, isMap, type ApiObject, type ManagedFields } from './model.js';

export interface Writer {
  readonly manager: string;
  readonly subresource?: string;
}

type Owner = Omit<ManagedFields, 'fieldsV1' | 'fieldsType'> & { readonly paths: Set<string> };

// A path is the steps of `fieldsV1`, each after a separator: "f:NAME", "k:KEY" for a list's item, "." for the item itself.
const SEPARATOR = '\0';
const KEYED_BY_NAME = new Set(['containers', 'initContainers', 'env', 'volumes', 'imagePullSecrets', 'webhooks']);
const ATOMIC_MAPS = new Set(['selector', 'nodeSelector', 'roleRef', 'affinity']);

/** The step for an item of a list that merges by key. Other lists, and all in custom resources, are replaced whole. */
function itemStep(field: string, item: unknown): string | undefined {
  if (!isMap(item)) return undefined;
  const { name, mountPath, containerPort, port, protocol = 'TCP', type } = item;
  const keys: Partial<Record<string, object>> = {
    volumeMounts: { mountPath },
    conditions: { type },
    ports: containerPort === undefined ? { port, protocol } : { containerPort, protocol },
  };
  const key = KEYED_BY_NAME.has(field) ? { name } : keys[field];
  return key && `k:${JSON.stringify(key)}`;
}

function isKeyedList(resource: Resource, field: string, value: unknown): value is unknown[] {
  return !resource.schema && Array.isArray(value) && itemStep(field, value[0]) !== undefined;
}

function isGranular(resource: Resource, field: string, value: unknown): value is Record<string, unknown> {
  return isMap(value) && (resource.schema !== undefined || !ATOMIC_MAPS.has(field));
}

function leavesOf(resource: Resource, object: ApiObject | undefined): Map<string, unknown> {
  const leaves = new Map<string, unknown>();
  const walk = (path: string, field: string, value: unknown): void => {
    if (isKeyedList(resource, field, value)) {
      for (const item of value) {
        const itemPath = `${path}${SEPARATOR}${itemStep(field, item) ?? ''}`;
        leaves.set(`${itemPath}${SEPARATOR}.`, true);
        walk(itemPath, '', item);
      }
    } else if (isGranular(resource, field, value)) {
      for (const [key, child] of Object.entries(value)) walk(`${path}${SEPARATOR}f:${key}`, key, child);
    } else if (value !== undefined) leaves.set(path, value);
  };
  if (object) {
    const { apiVersion, kind, metadata, ...content } = object;
    const { labels, annotations, finalizers, ownerReferences } = metadata;
    walk('', '', { ...content, metadata: { labels, annotations, finalizers, ownerReferences } });
  }
  return leaves;
}

function pathsOf(tree: unknown, path = ''): string[] {
  const steps = isMap(tree) ? Object.entries(tree) : [];
  return steps.length === 0 ? [path] : steps.flatMap(([step, below]) => pathsOf(below, path + SEPARATOR + step));
}

function ownersOf(object: ApiObject | undefined): Owner[] {
  return (object?.metadata.managedFields ?? []).map(({ fieldsV1, fieldsType, ...owner }) => ({
    ...owner,
    paths: new Set(pathsOf(fieldsV1)),
  }));
}

function withOwners(object: ApiObject, owners: readonly Owner[]): ApiObject {
  const managedFields = owners
    .filter(({ paths }) => paths.size > 0)
    .map(({ paths, ...owner }): ManagedFields => {
      const fieldsV1: Record<string, unknown> = {};
      for (const path of paths) {
        let tree = fieldsV1;
        for (const step of path.split(SEPARATOR).slice(1)) tree = (tree[step] ??= {}) as typeof tree;
      }
      return { ...owner, fieldsType: 'FieldsV1', fieldsV1 };
    });
  const metadata = { ...object.metadata, managedFields: managedFields.length > 0 ? managedFields : undefined };
  return { ...object, metadata };
}

function claim(owners: Owner[], entry: Omit<Owner, 'paths'>): Owner {
  const found = owners.find(
    ({ manager, operation, subresource }) =>
      manager === entry.manager && operation === entry.operation && subresource === entry.subresource,
  );
  const owner = found ?? { ...entry, paths: new Set<string>() };
  if (!found) owners.push(owner);
  return owner;
}

/** An ordinary write takes every field that it changes from its former owners. */
export function recordUpdate(resource: Resource, live: ApiObject | undefined, next: ApiObject, writer: Writer) {
  const [before, after] = [leavesOf(resource, live), leavesOf(resource, next)];
  // A write may also rewrite the list of owners itself.
  const owners = ownersOf(next.metadata.managedFields?.length ? next : live);
  const own = claim(owners, { ...writer, operation: 'Update', apiVersion: resource.apiVersion });
  for (const path of new Set([...before.keys(), ...after.keys()])) {
    if (isDeepStrictEqual(before.get(path), after.get(path))) continue;
    for (const { paths } of owners) paths.delete(path);
    if (after.has(path)) own.paths.add(path);
  }
  return withOwners(next, owners);
}

export function serverSideApply(
  resource: Resource,
  live: ApiObject | undefined,
  config: ApiObject,
  { force, ...writer }: Writer & { readonly force: boolean },
): ApiObject {
  const [current, wanted] = [leavesOf(resource, live), leavesOf(resource, config)];
  const owners = ownersOf(live);
  const own = claim(owners, { ...writer, operation: 'Apply', apiVersion: resource.apiVersion });
  const others = owners.filter((owner) => owner !== own);

  const causes: { reason: string; message: string; field: string }[] = [];
  for (const [path, value] of wanted) {
    if (isDeepStrictEqual(current.get(path), value)) continue;
    for (const { manager, paths } of others) {
      const field = path.replaceAll(`${SEPARATOR}f:`, '.').replaceAll(`${SEPARATOR}k:`, '');
      if (paths.delete(path))
        causes.push({ reason: 'FieldManagerConflict', message: `conflict with "${manager}"`, field });
    }
  }
  if (causes.length > 0 && !force) {
    throw new ApiError(409, 'Conflict', `Apply failed with ${causes.length} conflicts`, { causes });
  }

  const merged = copy(merge(resource, '', live, config)) as ApiObject;
  for (const path of own.paths) {
    if (wanted.has(path) || others.some(({ paths }) => paths.has(path))) continue;
    removePath(merged, '', path.split(SEPARATOR).slice(1));
  }
  own.paths.clear();
  for (const path of wanted.keys()) own.paths.add(path);
  return withOwners(merged, owners);
}

/** Maps merge field by field, and keyed lists item by item. */
export function merge(resource: Resource, field: string, live: unknown, config: unknown): unknown {
  if (isKeyedList(resource, field, config) && Array.isArray(live)) {
    const rest = new Map(live.map((item: unknown) => [itemStep(field, item), item]));
    const merged = config.map((item) => merge(resource, '', rest.get(itemStep(field, item)), item));
    for (const item of config) rest.delete(itemStep(field, item));
    return [...merged, ...rest.values()];
  }
  if (!isGranular(resource, field, config) || !isMap(live)) return config;
  const fields = Object.entries(config).map(([key, value]) => [key, merge(resource, key, live[key], value)] as const);
  return { ...live, ...Object.fromEntries(fields) };
}

/** Also removes the maps and lists that this leaves empty. */
function removePath(parent: unknown, field: string, [step = '', ...below]: string[]): void {
  if (Array.isArray(parent)) {
    const index = parent.findIndex((item) => itemStep(field, item) === step);
    if (index >= 0 && below[0] === '.') parent.splice(index, 1);
    else removePath(parent[index], '', below);
  } else if (isMap(parent)) {
    const key = step.slice(2);
    const child = parent[key];
    if (below.length > 0) removePath(child, key, below);
    if (below.length === 0 || Object.keys(child ?? {}).length === 0) Reflect.deleteProperty(parent, key);
  }
}

/** RFC 7386. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch;
  const fields = new Map(Object.entries(isMap(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, mergePatch(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}
