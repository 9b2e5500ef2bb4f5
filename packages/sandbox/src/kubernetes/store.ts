import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { CRD, POD, servedResources, type Resource } from './catalog.js';
import { copy, timestamp, type ApiObject, type Metadata } from './model.js';

export type Name = Pick<Metadata, 'name' | 'namespace'>;

export interface StoreEvent {
  readonly resource: Resource;
  readonly before: ApiObject | undefined;
  readonly after: ApiObject | undefined;
}

interface Table {
  readonly resource: Resource;
  readonly objects: Map<string, ApiObject>;
}

export const keyOf = ({ namespace = '', name }: Name) => `${namespace}/${name}`;

/** What etcd holds. Stored objects are never altered, only replaced. */
export class Store {
  onEvent: (event: StoreEvent) => void = () => undefined;
  readonly #tables = new Map<string, Table>();
  readonly #podIndex = new Map<string, Set<ApiObject>>();
  #served: readonly Resource[] | undefined;
  #revision = 0;

  get revision(): number {
    return this.#revision;
  }

  served(): readonly Resource[] {
    return (this.#served ??= servedResources(this.all(CRD)));
  }

  get(resource: Resource, name: Name): ApiObject | undefined {
    return this.#table(resource).get(keyOf(name));
  }

  all(resource: Resource): ApiObject[] {
    return [...this.#table(resource).values()];
  }

  everything(): [Resource, ApiObject][] {
    return [...this.#tables.values()].flatMap(({ resource }) =>
      this.all(resource).map((object): [Resource, ApiObject] => [resource, object]),
    );
  }

  podsOn(nodeName: string): ApiObject[] {
    return [...(this.#podIndex.get(`node/${nodeName}`) ?? [])];
  }

  podsOwnedBy({ metadata }: ApiObject): ApiObject[] {
    return [...(this.#podIndex.get(`owner/${metadata.uid ?? ''}`) ?? [])];
  }

  /** A write that changes nothing keeps its resourceVersion. */
  put(resource: Resource, object: ApiObject): ApiObject {
    const before = this.get(resource, object.metadata);
    const after = copy(object);
    after.metadata.uid ??= randomUUID();
    after.metadata.creationTimestamp ??= timestamp();
    after.metadata.resourceVersion = before?.metadata.resourceVersion;
    if (before && isDeepStrictEqual(before, after)) return before;
    after.metadata.resourceVersion = String(this.#revision + 1);
    this.#table(resource).set(keyOf(after.metadata), after);
    this.#changed({ resource, before, after });
    return after;
  }

  remove(resource: Resource, name: Name): void {
    const before = this.get(resource, name);
    if (this.#table(resource).delete(keyOf(name))) this.#changed({ resource, before, after: undefined });
  }

  snapshot(): Buffer {
    return Buffer.from(JSON.stringify({ revision: this.#revision, entries: this.everything() }));
  }

  /** Objects keep their resourceVersions, and the revision goes back to the snapshot's, or on to `compacted`. */
  restore(snapshot: Buffer, compacted: number): void {
    const { revision, entries } = JSON.parse(snapshot.toString()) as {
      revision: number;
      entries: [Resource, ApiObject][];
    };
    const known = new Map(this.served().map((resource) => [tableName(resource), resource]));
    for (const [stored, after] of entries) {
      const resource = known.get(tableName(stored)) ?? stored;
      this.#table(resource).set(keyOf(after.metadata), after);
      this.#changed({ resource, before: undefined, after });
    }
    this.#revision = Math.max(revision, compacted);
  }

  #table(resource: Resource): Table['objects'] {
    const table = this.#tables.get(tableName(resource)) ?? { resource, objects: new Map<string, ApiObject>() };
    this.#tables.set(tableName(resource), table);
    return table.objects;
  }

  #changed(event: StoreEvent): void {
    const { resource, before, after } = event;
    this.#revision++;
    if (resource === CRD) this.#served = undefined;
    if (resource === POD) {
      if (before) for (const pods of this.#indexesOf(before)) pods.delete(before);
      if (after) for (const pods of this.#indexesOf(after)) pods.add(after);
    }
    this.onEvent(event);
  }

  #indexesOf({ metadata, spec }: ApiObject): Set<ApiObject>[] {
    const keys = [`node/${spec?.nodeName ?? ''}`, ...(metadata.ownerReferences ?? []).map(({ uid }) => `owner/${uid}`)];
    return keys.map((key) => {
      const pods = this.#podIndex.get(key) ?? new Set();
      this.#podIndex.set(key, pods);
      return pods;
    });
  }
}

const tableName = ({ plural, group }: Resource) => `${plural}.${group}`;
