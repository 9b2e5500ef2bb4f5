/** `disruption` is for a change that is not known to be harmless, and fits no other. */
export type Impact = 'restart' | 'reboot' | 'outage' | 'eviction' | 'rename' | 'downgrade' | 'data-loss' | 'disruption';

/** Values are ready to print: secrets are already masked. An absent side means added or removed. */
export interface FieldChange {
  readonly path: string;
  readonly from?: string;
  readonly to?: string;
}

export interface Change {
  /** Unique within a run: `KIND/NAME` unless one resource has several changes. */
  readonly id: string;
  readonly action: 'create' | 'update' | 'replace' | 'delete' | 'check';
  /** In words, such as "server" or "load balancer". */
  readonly kind: string;
  readonly name: string;
  /** Absent for what belongs to the whole cluster. */
  readonly zone?: string;
  /** A few words, such as "cpx22 at 10.1.11.11". */
  readonly summary?: string;
  readonly fields?: readonly FieldChange[];
  readonly impact?: readonly Impact[];
}

export function change(details: Omit<Change, 'id'> & { readonly id?: string }): Change {
  return { id: `${details.kind}/${details.name}`, ...details };
}

export function describeChange({ action, kind, name }: Change): string {
  return `${action} ${kind} ${name}`;
}
