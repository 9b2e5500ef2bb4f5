import { POD, type Resource } from './catalog.js';
import { badRequest, isReady, isTerminating, type ApiObject } from './model.js';
import { parseFieldSelector, parseLabelSelector, selects } from './selectors.js';
import { keyOf, type Store } from './store.js';

export function listPage(store: Store, resource: Resource, namespace: string | undefined, query: URLSearchParams) {
  const fieldSelector = query.get('fieldSelector') ?? '';
  const hasFields = parseFieldSelector(resource.kind, fieldSelector);
  const labels = parseLabelSelector(query.get('labelSelector') ?? '');
  const after = Buffer.from(query.get('continue') ?? '', 'base64url').toString();
  if (query.get('continue') && !after.includes('/')) throw badRequest('the continue token is not valid');

  const nodeName = resource === POD ? /(?:^|,)spec\.nodeName==?([^,]*)/.exec(fieldSelector)?.[1] : undefined;
  const matches = (nodeName === undefined ? store.all(resource) : store.podsOn(nodeName))
    .filter(({ metadata }) => (namespace ?? metadata.namespace) === metadata.namespace)
    .filter((object) => selects(labels, object.metadata.labels) && hasFields(object))
    .map((object) => ({ key: keyOf(object.metadata), object }))
    .filter(({ key }) => key > after)
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  const page = matches.slice(0, Number(query.get('limit')) || undefined);
  const last = page.length < matches.length ? page.at(-1)?.key : undefined;
  return {
    metadata: { resourceVersion: String(store.revision), continue: last && Buffer.from(last).toString('base64url') },
    objects: page.map(({ object }) => object),
  };
}

export function asList(resource: Resource, { metadata, objects }: ReturnType<typeof listPage>): object {
  const { apiVersion, kind, schema } = resource;
  // Items of built-in kinds carry no type of their own.
  const type = schema ? { apiVersion, kind } : { apiVersion: undefined, kind: undefined };
  return { apiVersion, kind: `${kind}List`, metadata, items: objects.map((object) => ({ ...object, ...type })) };
}

const COLUMNS: Partial<Record<string, Record<string, (object: ApiObject) => string | undefined>>> = {
  Node: {
    Status: (node) => `${isReady(node) ? 'Ready' : 'NotReady'}${node.spec?.unschedulable ? ',SchedulingDisabled' : ''}`,
    Roles: ({ metadata }) =>
      Object.keys(metadata.labels ?? {})
        .flatMap((key) => /^node-role\.kubernetes\.io\/(.+)/.exec(key)?.[1] ?? [])
        .join(),
    Version: ({ status }) => (status?.nodeInfo as { kubeletVersion?: string } | undefined)?.kubeletVersion,
  },
  Pod: {
    Status: (pod) => (isTerminating(pod) ? 'Terminating' : pod.status?.phase),
    Node: ({ spec }) => spec?.nodeName,
  },
};

/** What `kubectl get` asks for. */
export function asTable({ kind }: Resource, { metadata, objects }: { metadata: object; objects: ApiObject[] }): object {
  const columns = Object.entries({ Name: (object: ApiObject) => object.metadata.name, ...COLUMNS[kind] });
  return {
    apiVersion: 'meta.k8s.io/v1',
    kind: 'Table',
    metadata,
    columnDefinitions: columns.map(([name]) => ({ name, type: 'string', format: name === 'Name' ? 'name' : '' })),
    rows: objects.map((object) => ({
      cells: columns.map(([, cell]) => cell(object) || '<none>'),
      object: { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata: object.metadata },
    })),
  };
}
