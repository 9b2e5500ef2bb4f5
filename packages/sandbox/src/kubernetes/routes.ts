import type { IncomingMessage } from 'node:http';
import { parse } from 'yaml';
import type { Call } from '../traffic.js';
import { POD, discovery, type Resource } from './catalog.js';
import { evict } from './disruption.js';
import { asList, asTable, listPage } from './lists.js';
import { ApiError, badRequest, isMap } from './model.js';
import type { Deletion, Registry } from './registry.js';
import type { Store } from './store.js';

export interface Answer {
  readonly status: number;
  /** Text is sent as it is. */
  readonly body: object | string;
}

export interface Backend {
  readonly store: Store;
  readonly registry: Registry;
  /** The API server's, such as "v1.36.3". */
  version(): string;
}

const OBJECT_PATH =
  /^\/(?:api\/(?<core>v1)|apis\/(?<group>[^/]+\/[^/]+))(?:\/namespaces\/(?<namespace>[^/]+)(?=\/(?!status$)))?\/(?<plural>[^/]+)(?:\/(?<name>[^/]+)(?:\/(?<subresource>[^/]+))?)?$/;

const noSuchPath = () => new ApiError(404, 'NotFound', 'the server could not find the requested resource');
const ok = (body: Answer['body']): Answer => ({ status: 200, body });

/** JSON is YAML too, so in its strings YAML 1.1's other line breaks fold, and what is not printable is refused. */
function parseAsYaml(text: string): unknown {
  if (/[\x7f-\x84\x86-\x9f\ufffe\uffff]/.test(text)) return undefined;
  if (!text.startsWith('{')) return parse(text, { version: '1.1' });
  return JSON.parse(text.replace(/ *\x85 */g, ' ').replace(/ *([\u2028\u2029]) */g, '$1'));
}

/** One request to the API. */
export class ApiRequest {
  readonly #method: string;
  readonly #headers: IncomingMessage['headers'];
  readonly #url: URL;
  readonly #parts: Partial<Record<string, string>>;
  readonly #text: string;

  constructor({ method = 'GET', url = '/', headers }: IncomingMessage, text: string) {
    this.#method = method;
    this.#headers = headers;
    this.#url = new URL(`https://kubernetes${url}`);
    this.#parts = OBJECT_PATH.exec(decodeURIComponent(this.#url.pathname))?.groups ?? {};
    this.#text = text;
  }

  /** Such as "PATCH nodes" or "POST pods/eviction". */
  get call(): Call {
    const { namespace, plural = this.#url.pathname, name, subresource } = this.#parts;
    return {
      service: 'kubernetes',
      operation: `${this.#method} ${plural}${subresource ? `/${subresource}` : ''}`,
      target: name && (namespace ? `${namespace}/${name}` : name),
      write: this.#method !== 'GET' && !this.#dryRun,
    };
  }

  get #dryRun(): boolean {
    return this.#url.searchParams.get('dryRun') === 'All' || /"dryRun":\s*\["All"\]/.test(this.#deletionText);
  }

  get #deletionText(): string {
    return this.#method === 'DELETE' || this.#parts.subresource === 'eviction' ? this.#text : '';
  }

  answer(backend: Backend): Answer {
    const { core, group, namespace, plural, name } = this.#parts;
    if (!plural) return this.#describeServer(backend);
    const resource = backend.store.served().find((it) => it.apiVersion === (core ?? group) && it.plural === plural);
    if (!resource || (resource.namespaced ? name && !namespace : namespace)) throw noSuchPath();
    return name ? this.#onObject(backend, resource, name) : this.#onCollection(backend, resource);
  }

  #describeServer(backend: Backend): Answer {
    const path = this.#url.pathname.replace(/\/$/, '');
    if (/^\/(readyz|livez|healthz)$/.test(path)) return ok('ok');
    const gitVersion = path === '/version' ? backend.version() : undefined;
    const [major, minor] = gitVersion?.slice(1).split('.') ?? [];
    const document = gitVersion ? { major, minor, gitVersion } : discovery(path, backend.store.served());
    if (!document) throw noSuchPath();
    return ok(document);
  }

  #onCollection({ store, registry }: Backend, resource: Resource): Answer {
    const { namespace } = this.#parts;
    const query = this.#url.searchParams;
    if (this.#method === 'GET' && !query.has('watch')) {
      return ok((this.#wantsTable ? asTable : asList)(resource, listPage(store, resource, namespace, query)));
    }
    if (this.#method !== 'POST' || (resource.namespaced && !namespace)) throw this.#notAllowed();
    return { status: 201, body: registry.create(resource, namespace, this.#body('application/json'), this.#write) };
  }

  #onObject({ store, registry }: Backend, resource: Resource, objectName: string): Answer {
    const { namespace, subresource } = this.#parts;
    const name = { namespace, name: objectName };
    if (resource === POD && subresource === 'eviction' && this.#method === 'POST') {
      const { metadata, deleteOptions } = this.#body('application/json');
      if (!isMap(metadata) || metadata.name !== objectName) throw badRequest('the Eviction must be named as its pod');
      evict(store, registry, name, { ...(deleteOptions as Deletion), dryRun: this.#dryRun });
      return { status: 201, body: { apiVersion: 'v1', kind: 'Status', status: 'Success', code: 201 } };
    }
    if (subresource && !(subresource === 'status' && resource.hasStatus)) throw noSuchPath();
    switch (this.#method) {
      case 'GET': {
        const object = registry.read(resource, name);
        return ok(this.#wantsTable ? asTable(resource, { metadata: {}, objects: [object] }) : object);
      }
      case 'PUT':
        return ok(registry.update(resource, name, this.#body('application/json'), this.#write));
      case 'DELETE': {
        const options = this.#text ? this.#body('application/json') : {};
        return ok(registry.delete(resource, name, { ...options, dryRun: this.#dryRun }));
      }
      case 'PATCH':
        break;
      default:
        throw this.#notAllowed();
    }
    if (this.#contentType !== 'application/apply-patch+yaml') {
      const strategic = !resource.schema && this.#contentType === 'application/strategic-merge-patch+json';
      const patch = this.#body(strategic ? this.#contentType : 'application/merge-patch+json');
      return ok(registry.patch(resource, name, patch, { ...this.#write, strategic }));
    }
    const query = this.#url.searchParams;
    if (!query.get('fieldManager')) throw new ApiError(422, 'Invalid', 'fieldManager is required for an apply patch');
    const status = store.get(resource, name) ? 200 : 201;
    const write = { ...this.#write, force: query.get('force') === 'true' };
    return { status, body: registry.apply(resource, name, this.#body(this.#contentType), write) };
  }

  get #write() {
    const manager = this.#url.searchParams.get('fieldManager') ?? this.#headers['user-agent']?.split('/')[0];
    return { manager: manager ?? 'unknown', subresource: this.#parts.subresource, dryRun: this.#dryRun };
  }

  get #wantsTable(): boolean {
    return this.#headers.accept?.includes('as=Table') ?? false;
  }

  get #contentType(): string {
    return this.#headers['content-type']?.split(';')[0] ?? 'application/json';
  }

  #body(contentType: string): Record<string, unknown> {
    if (this.#contentType !== contentType) {
      throw new ApiError(415, 'UnsupportedMediaType', `the body must be sent as ${contentType}`);
    }
    try {
      const body: unknown = contentType.endsWith('yaml') ? parseAsYaml(this.#text) : JSON.parse(this.#text);
      if (isMap(body)) return body;
    } catch {
      // Text that cannot be parsed gets the same answer as any other body that is not an object.
    }
    throw badRequest('the body is not an object');
  }

  #notAllowed(): ApiError {
    return new ApiError(405, 'MethodNotAllowed', 'the sandbox does not serve this method, or watches, here');
  }
}
