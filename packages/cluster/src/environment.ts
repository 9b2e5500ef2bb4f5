import type { AwsOptions } from '@taloskit/aws';
import { TaloskitError, formatHostPort, isRecord, messageOf, type CloudDriver, type Dial } from '@taloskit/core';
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
  const rehearsal = read('TALOSKIT_REHEARSAL')?.replace(/\W/g, '');
  const isRehearsal = rehearsal !== undefined;
  const dial = ownDial ?? (isRehearsal ? sandboxDial(read('TALOSKIT_DIAL_URL') ?? '') : undefined);
  const requestTimeoutMs = limits?.requestMs;
  return {
    env,
    rehearsal,
    dial,
    timeScale: isRehearsal ? Number(read('TALOSKIT_TIME_SCALE')) || undefined : undefined,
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

const isLoopback = (url = '') => /^http:\/\/(127\.0\.0\.1|localhost|\[::1\]):\d+(\/|$)/.test(url);

/** A rehearsal refuses every endpoint that is not loopback. */
export function checkRehearsal({ rehearsal, env }: Environment, drivers: readonly CloudDriver[]): void {
  if (rehearsal === undefined) return;
  const usesAws = drivers.some(({ provider, zones }) => provider === 'aws' && zones.length > 0);
  if (usesAws && !env.AWS_ENDPOINT_URL) {
    throw new TaloskitError('This is a rehearsal, and its sandbox does not simulate AWS.', {
      code: 'refused',
      hint: 'Start it with `taloskit sandbox --aws MOTO_URL`, or use `taloskit apply --sandbox`.',
    });
  }
  const needed = [
    'HCLOUD_ENDPOINT',
    'TALOSKIT_DIAL_URL',
    'TALOSKIT_IMAGE_FACTORY_URL',
    ...(usesAws ? ['AWS_ENDPOINT_URL'] : []),
  ];
  const outside = needed.find((name) => !isLoopback(env[name]));
  if (outside === undefined) return;
  throw new TaloskitError(`This is a rehearsal, but ${outside} is not a loopback address.`, {
    code: 'refused',
    hint: "Load the sandbox's env file again, or unset TALOSKIT_REHEARSAL and the rest of it for a real run.",
  });
}

function sandboxDial(url: string): Dial {
  return async (target) => {
    const query = new URLSearchParams({ host: target.host, port: String(target.port) });
    const answer: unknown = await fetch(`${url}?${query.toString()}`, { signal: AbortSignal.timeout(30_000) })
      .then((response) => response.json())
      .catch((error: unknown) => {
        throw new TaloskitError(`The sandbox does not answer: ${messageOf(error)}`, {
          code: 'unreachable',
          transient: true,
        });
      });
    if (isRecord(answer) && typeof answer.port === 'number') return { host: '127.0.0.1', port: answer.port };
    throw new TaloskitError(`The sandbox has no port for ${formatHostPort(target)}.`, { code: 'unreachable' });
  };
}
