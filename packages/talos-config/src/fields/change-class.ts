// What it takes to change a field on a node that runs. A field has its own class, or else that of its nearest parent.
import { isDeepStrictEqual } from 'node:util';
import type { Field, MapField } from './field.js';
import { asList, asText, type Value } from './value.js';

export type ChangeClass =
  /** Takes effect at once, and disturbs nothing. */
  | 'live'
  /** Takes effect at once and restarts nothing, but workloads may depend on the old value. */
  | 'risky'
  /** Takes effect at once, and may cut the node off. */
  | 'network'
  /** Restarts the kubelet, a static pod, an add-on or a service. */
  | 'restart'
  /** On a control plane it restarts the API server too. */
  | 'api-restart'
  | 'eviction'
  /** Read only at boot, whether or not Talos would accept it sooner. */
  | 'reboot'
  /** Read only when the disk is first prepared. */
  | 'new-node'
  /** For the cluster's life. */
  | 'fixed'
  /** Fixed too: the node's role, or a key by which it belongs to its cluster. */
  | 'credential';

/** A class, or how to find it from the field's old and new value. */
export type ChangeRule = ChangeClass | ((from: Value | undefined, to: Value | undefined) => ChangeClass);

export interface ChangeTraits {
  readonly change?: ChangeRule;
  /** Of a kind: the class of adding or removing a whole document. Default: those of its fields. */
  readonly presence?: ChangeClass;
  /** Workers ignore it. */
  readonly controlPlanesOnly?: boolean;
}

const classed =
  (change: ChangeRule) =>
  <F extends Field>(field: F): F => ({ ...field, change });

export const live = classed('live');
export const risky = classed('risky');
export const mayCutOff = classed('network');
export const restarts = classed('restart');
export const restartsApi = classed('api-restart');
export const needsReboot = classed('reboot');
export const needsNewNode = classed('new-node');
export const fixed = classed('fixed');
export const credential = classed('credential');

export const onControlPlanes = <F extends Field>(field: F): F => ({ ...field, controlPlanesOnly: true });
export const comesAndGoes = <F extends Field>(presence: ChangeClass, kind: F): F => ({ ...kind, presence });

/** For the flags that override a fixed field. */
export function withFixedKeys<F extends MapField>(field: F, ...keys: string[]): F {
  return { ...field, knownItems: Object.fromEntries(keys.map((key) => [key, fixed(field.item)])) };
}

export const asTaint = classed((_, to) => (asText(to).endsWith('NoExecute') ? 'eviction' : 'live'));

const isIn = (list: Value | undefined) => (item: Value) => asList(list).some((it) => isDeepStrictEqual(it, item));

/** At boot, Talos opens a volume with a key that it knows and then brings the others up to date. */
export const asDiskKeys = classed((from, to) => (asList(from).some(isIn(to)) ? 'reboot' : 'new-node'));

/** Talos loads new modules, but never unloads one or loads it again. */
export const asKernelModules = classed((from, to) => (asList(from).every(isIn(to)) ? 'live' : 'reboot'));
