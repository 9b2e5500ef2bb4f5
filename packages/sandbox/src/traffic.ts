export interface Call {
  readonly service: 'hcloud' | 'aws' | 'talos' | 'kubernetes' | 'image-factory' | 'discovery';
  /** Without ids, such as "POST /servers/{id}/actions/poweron", "RunInstances" or "Bootstrap". */
  readonly operation: string;
  /** The resource or node, where the call names one. */
  readonly target?: string;
  readonly write: boolean;
}

/**
 * Only `lost-reply` carries the call out, and then resets the connection. `failed-action` is accepted and fails later.
 * A service that has no such fault gives its most similar transient error.
 */
export type Fault =
  'throttle' | 'server-error' | 'html' | 'reset' | 'hang' | 'conflict' | 'failed-action' | 'lost-reply';

/** Every call to a simulated service passes through here first. */
export class Traffic {
  readonly calls: Call[] = [];
  /** Decides which calls go wrong. */
  intercept: ((call: Call) => Fault | undefined) | undefined;

  admit(call: Call): Fault | undefined {
    this.calls.push(call);
    return this.intercept?.(call);
  }
}
