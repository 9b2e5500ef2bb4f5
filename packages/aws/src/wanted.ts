// What the pure half of the package hands to the half that writes.
import { ownerLabels, type Labels } from '@taloskit/core';
import type { Request } from './requests.js';
import { TAGS, type Kind, type ResourceOf } from './resources.js';
import type { Zone } from './zone.js';

/** One request that brings a live resource nearer to the spec. */
export interface Fix {
  readonly summary: string;
  readonly request: Request;
  /** It takes away something that departing nodes may still need, so it waits for the clean-up. */
  readonly late?: boolean;
}

export interface Creation<Output = unknown> {
  readonly request: Request<Output>;
  idOf(output: Output): string | undefined;
}

export function creation<Output>(request: Request<Output>, idOf: (output: Output) => string | undefined): Creation {
  return { request, idOf };
}

export interface Goal<K extends Kind> {
  readonly kind: K;
  readonly name: string;
  /** None once the resource is as it should be. */
  fixes?(live: ResourceOf<K>): Fix[];
  /** What AWS is still doing to it, if anything. */
  pending?(live: ResourceOf<K>): string | undefined;
}

export interface Wanted<K extends Kind = Kind> extends Goal<K> {
  readonly summary?: string;
  /** Keys of the resources whose ids its requests hold. */
  readonly after?: readonly string[];
  create(): Creation;
}

/** The id of a resource in the zone. Asked anew as steps run; one that is yet to be made matches no live id. */
export type Ids = (kind: Kind, name: string) => string;

export function zoneTags(
  { pool }: Zone,
  { name, role, ...owner }: { name: string; role: string; pool?: string },
): Labels {
  return {
    Name: name,
    [TAGS.name]: name,
    ...ownerLabels({ cluster: pool.cluster, zone: pool.zone.name, role, ...owner }),
  };
}

export function fixIf(needed: boolean, summary: string, request: Request, { late = false } = {}): Fix[] {
  return needed ? [{ summary, request, late }] : [];
}
