// What the pure half of the package hands to the half that writes.
import { named, type Fix as CloudFix, type Named, type Network } from '@taloskit/cloud-kit';
import type { Labels } from '@taloskit/core';
import type { Ref } from '@taloskit/engine';
import type { Request } from './requests.js';
import { TAGS, type Kind, type Resource, type ResourceOf } from './resources.js';
import type { Zone } from './zone.js';

export interface Fix extends CloudFix {
  readonly summary: string;
  readonly request: Request;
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
  diff?(live: ResourceOf<K>): readonly Fix[];
  /** What AWS is still doing to it, if anything. */
  pending?(live: ResourceOf<K>): string | undefined;
}

export interface Recipe<K extends Kind = Kind> extends Goal<K> {
  readonly summary?: string;
  /** The resources whose ids its requests hold. */
  readonly dependsOn?: readonly Ref[];
  create(): Creation;
}

export type Site = Network<Zone, Resource>;

/** Names one of the site's resources by what follows the zone's name. Without a suffix: its VPC or gateway. */
export function refIn({ home }: Pick<Site, 'home'>, kind: Kind, suffix = ''): Ref & { readonly kind: Kind } {
  return { kind, name: named(home, '', suffix).name };
}

/** Asked anew as intents run. A resource that is yet to be made matches no live id. */
export function idOf({ live }: Site, { kind, name }: { kind: Kind; name: string }): string {
  return live.find(kind, name)?.id ?? '(new)';
}

export const tagsOf = ({ name, labels }: Named): Labels => ({ Name: name, [TAGS.name]: name, ...labels });

/** For what the site's zones share. */
export function sharedTags({ home }: Site, name: string, role: string): Labels {
  return tagsOf({ ...named(home, role), name });
}

export function fixIf(needed: boolean, summary: string, request: Request, { late = false } = {}): Fix[] {
  return needed ? [{ summary, request, late }] : [];
}
