// The builders that give a field of the table its class.
import { isDeepStrictEqual } from 'node:util';
import type { ChangeClass, ChangeRule } from './change-traits.js';
import type { Field, MapField } from './field.js';
import { asList, asText, type Value } from './value.js';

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

const withKeysOf =
  (change: ChangeClass) =>
  <F extends MapField>(field: F, ...keys: string[]): F => ({
    ...field,
    knownItems: Object.fromEntries(keys.map((key) => [key, classed(change)(field.item)])),
  });

/** For the flags that override a fixed field. */
export const withFixedKeys = withKeysOf('fixed');
export const withRiskyKeys = withKeysOf('risky');

export const asTaint = classed((_, to) => (asText(to).endsWith('NoExecute') ? 'eviction' : 'live'));

const isIn = (list: Value | undefined) => (item: Value) => asList(list).some((it) => isDeepStrictEqual(it, item));

/** At boot, Talos opens a volume with a key that it knows and then brings the others up to date. */
export const asDiskKeys = classed((from, to) => (asList(from).some(isIn(to)) ? 'reboot' : 'new-node'));

/** Talos loads new modules, but never unloads one or loads it again. */
export const asKernelModules = classed((from, to) => (asList(from).every(isIn(to)) ? 'live' : 'reboot'));
