// What it takes to change a field on a node that runs. A field has its own class, or else that of its nearest parent.
import type { Value } from './value.js';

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
