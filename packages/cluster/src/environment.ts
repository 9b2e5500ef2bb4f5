import type { AwsOptions } from '@taloskit/aws';
import { TaloskitError, rehearsalOf, type CloudDriver, type Dial } from '@taloskit/core';
import type { HcloudOptions } from '@taloskit/hcloud';

export type Variables = Readonly<Record<string, string | undefined>>;

export interface EnvironmentOptions {
  /** Where credentials, endpoints and the sandbox's settings are read from. Default: `process.env`. */
  readonly env?: Variables;
  /** For a tunnel. Default: connect directly, or as the sandbox says. */
  readonly dial?: Dial;
  readonly limits?: {
    /** For a node to boot, join or come back. Default: 15 minutes. */
    readonly nodeMs?: number;
    /** For one node's pods to be evicted. Default: 5 minutes. */
    readonly drainMs?: number;
    /** For one request to any service. Default: each client's own. */
    readonly requestMs?: number;
  };
}

type Connection<Options> = Omit<Options, 'cluster' | 'talos' | 'zones'>;

export interface Environment {
  readonly env: Variables;
  /** The sandbox's id, if this run is a rehearsal. */
  readonly rehearsal?: string;
  readonly timeScale?: number;
  readonly dial?: Dial;
  readonly aws: Connection<AwsOptions>;
  readonly hcloud: Connection<HcloudOptions>;
}

export function environmentOf({ env = process.env, dial: ownDial, limits }: EnvironmentOptions): Environment {
  const read = (name: string) => (env[name] === '' ? undefined : env[name]);
  const { id: rehearsal, timeScale, dial: sandboxDial } = rehearsalOf(env);
  const isRehearsal = rehearsal !== undefined;
  const dial = ownDial ?? sandboxDial;
  const requestTimeoutMs = limits?.requestMs;
  return {
    env,
    rehearsal,
    dial,
    timeScale,
    hcloud: {
      token: read('HCLOUD_TOKEN'),
      endpoint: read('HCLOUD_ENDPOINT'),
      imageFactoryUrl: read('TALOSKIT_IMAGE_FACTORY_URL'),
      dial,
      requestTimeoutMs,
    },
    aws: {
      endpoint: read('AWS_ENDPOINT_URL'),
      // A rehearsal never touches the user's own credentials, nor the metadata service that the SDK's chain asks.
      credentials: isRehearsal ? { accessKeyId: 'sandbox', secretAccessKey: 'sandbox' } : undefined,
      requestTimeoutMs,
    },
  };
}

/** Without this, a rehearsal's AWS zones would go to the real AWS. */
export function checkRehearsal({ rehearsal, env }: Environment, drivers: readonly CloudDriver[]): void {
  const usesAws = drivers.some(({ provider, zones }) => provider === 'aws' && zones.length > 0);
  if (rehearsal === undefined || !usesAws || env.AWS_ENDPOINT_URL) return;
  throw new TaloskitError('This is a rehearsal, and its sandbox does not simulate AWS.', {
    code: 'refused',
    hint: 'Start it with `taloskit sandbox --aws MOTO_URL`, or use `taloskit apply --sandbox`.',
  });
}
