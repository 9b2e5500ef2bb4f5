import { live, needsReboot } from './change-class.js';
import { cluster } from './cluster.js';
import { group, keepEmpty, required, where, type Accepted, type Deletion, type StructField } from './field.js';
import { KUBERNETES_KINDS } from './kubernetes-kinds.js';
import { machine } from './machine.js';
import { NETWORK_KINDS } from './network-kinds.js';
import { refuse } from './rule.js';
import { bool, text } from './scalars.js';
import { STORAGE_KINDS } from './storage-kinds.js';
import { SYSTEM_KINDS } from './system-kinds.js';
import { ownValue } from './value.js';

const V1ALPHA1 = group({
  version: needsReboot(keepEmpty(text)),
  debug: live(bool),
  persist: needsReboot(
    where(
      bool,
      refuse('', (value) => !value, 'must be true; remove it'),
    ),
  ),
  machine: required(keepEmpty(machine)),
  cluster: required(keepEmpty(cluster)),
});

const KINDS = { ...NETWORK_KINDS, ...STORAGE_KINDS, ...SYSTEM_KINDS, ...KUBERNETES_KINDS };

type Kinds = typeof KINDS;
type DocumentPatch = {
  [Kind in keyof Kinds]: { readonly apiVersion: 'v1alpha1'; readonly kind: Kind } & Accepted<Kinds[Kind]> &
    Partial<Deletion>;
}[keyof Kinds];

/** One document of a strategic merge patch, for any Talos release from 1.8 to 1.14. */
export type ConfigPatch = (Accepted<typeof V1ALPHA1> & { readonly kind?: undefined }) | DocumentPatch;

export const KIND_NAMES = Object.keys(KINDS);

/** The kind, and the id, of the v1alpha1 document, which has no `kind` key. */
export const MAIN = '';

export function fieldsOfKind(kind: string): StructField | undefined {
  return kind === MAIN ? V1ALPHA1 : ownValue<StructField>(KINDS, kind);
}
