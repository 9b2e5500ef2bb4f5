import type { Resource } from './catalog.js';
import { isMap, type ApiObject, type Schema } from './model.js';

const STRING: Schema = { type: 'string' };
const INTEGER: Schema = { type: 'integer' };
const STRINGS: Schema = { type: 'object', additionalProperties: STRING };
const listOf = (items: Schema): Schema => ({ type: 'array', items });
const open = (properties: Record<string, Schema>): Schema => ({
  type: 'object',
  properties,
  additionalProperties: true,
});
/** `others` are the names of fields whose content is not checked. */
const closed = (properties: Record<string, Schema>, others: string): Schema => ({
  type: 'object',
  properties: { ...Object.fromEntries(others.split(' ').map((name) => [name, {}])), ...properties },
});

const METADATA = closed(
  { name: STRING, namespace: STRING, labels: STRINGS, annotations: STRINGS, finalizers: listOf(STRING) },
  'generateName uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds ' +
    'ownerReferences managedFields selfLink',
);
const CONTAINER = open({
  name: STRING,
  image: STRING,
  args: listOf(STRING),
  env: listOf(open({ name: STRING, value: STRING })),
  ports: listOf(open({ containerPort: INTEGER })),
});
const POD_SPEC = open({ containers: listOf(CONTAINER), nodeSelector: STRINGS, tolerations: listOf(open({})) });
const SELECTOR = closed({ matchLabels: STRINGS, matchExpressions: listOf(open({ operator: STRING })) }, '');
const WORKLOAD = { selector: SELECTOR, template: closed({ metadata: METADATA, spec: POD_SPEC }, '') };

const BUILT_IN: Partial<Record<string, Schema>> = {
  ConfigMap: closed({ data: STRINGS, binaryData: STRINGS }, 'immutable'),
  Secret: closed({ data: STRINGS, stringData: STRINGS, type: STRING }, 'immutable'),
  Pod: closed({ spec: POD_SPEC }, 'status'),
  Node: closed({ spec: open({ unschedulable: { type: 'boolean' }, taints: listOf(open({ key: STRING })) }) }, 'status'),
  DaemonSet: closed({ spec: closed(WORKLOAD, 'updateStrategy minReadySeconds revisionHistoryLimit') }, 'status'),
  Deployment: closed(
    {
      spec: closed(
        { ...WORKLOAD, replicas: INTEGER },
        'strategy minReadySeconds revisionHistoryLimit paused progressDeadlineSeconds',
      ),
    },
    'status',
  ),
  PodDisruptionBudget: closed(
    { spec: closed({ selector: SELECTOR }, 'minAvailable maxUnavailable unhealthyPodEvictionPolicy') },
    'status',
  ),
};

/** Unknown fields and wrong types. Like the real server's, the messages quote the value. */
export function schemaErrors(resource: Resource, { apiVersion, kind, metadata, ...content }: ApiObject): string[] {
  return [
    ...errorsIn(METADATA, metadata, '.metadata'),
    ...errorsIn(resource.schema ?? BUILT_IN[kind] ?? {}, content, ''),
  ];
}

function errorsIn(schema: Schema, value: unknown, path: string): string[] {
  const { type, items = {}, properties = {}, additionalProperties } = schema;
  if (!type || value === null || value === undefined) return [];
  const expected = { integer: 'numeric', number: 'numeric', array: 'list', object: 'map' }[type] ?? type;
  const actual = Array.isArray(value) ? 'list' : isMap(value) ? 'map' : (typeof value).replace('number', 'numeric');
  if (actual !== expected) return [`${path}: expected ${expected}, got &{${JSON.stringify(value)}}`];
  if (Array.isArray(value)) return value.flatMap((item, index) => errorsIn(items, item, `${path}[${index}]`));
  if (!isMap(value)) return [];
  const isOpen = additionalProperties === true || schema['x-kubernetes-preserve-unknown-fields'];
  const rest = typeof additionalProperties === 'object' ? additionalProperties : isOpen ? {} : undefined;
  return Object.entries(value).flatMap(([key, child]) => {
    const declared = Object.hasOwn(properties, key) ? properties[key] : rest;
    return declared ? errorsIn(declared, child, `${path}.${key}`) : [`${path}.${key}: field not declared in schema`];
  });
}
