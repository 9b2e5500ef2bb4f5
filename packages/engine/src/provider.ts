import { TaloskitError, isLoopbackUrl, rehearsalOf, throwProblems, type Dial } from '@taloskit/core';
import type { CloudDriver, CloudOptions } from './driver.js';

export type Variables = Readonly<Record<string, string | undefined>>;

export interface EnvironmentOptions {
  /** Where credentials, endpoints and the sandbox's settings are read from. Default: `process.env`. */
  readonly env?: Variables;
  /** For a tunnel. Default: connect directly, or as the sandbox says. */
  readonly dial?: Dial;
  readonly limits?: { readonly requestMs?: number };
}

export interface Environment {
  /** Empty variables are left out. */
  readonly env: Variables;
  /** The sandbox's id, if this run is a rehearsal. */
  readonly rehearsal?: string;
  readonly timeScale?: number;
  readonly dial?: Dial;
  readonly requestTimeoutMs?: number;
}

/** A process that is under a sandbox's settings stays there, whatever `env` and `dial` say. */
export function environmentOf({ env: given = process.env, dial, limits }: EnvironmentOptions = {}): Environment {
  const env = process.env.TALOSKIT_REHEARSAL && !given.TALOSKIT_REHEARSAL ? process.env : given;
  const { id: rehearsal, timeScale, dial: sandboxDial } = rehearsalOf(env);
  const set = Object.fromEntries(Object.entries(env).filter(([, value]) => value));
  return {
    env: set,
    rehearsal,
    timeScale,
    dial: env === process.env ? (sandboxDial ?? dial) : (dial ?? sandboxDial),
    requestTimeoutMs: limits?.requestMs,
  };
}

/** A place where machines run. */
export interface Provider<Options extends CloudOptions = CloudOptions> {
  /** Stored in the cluster record, so it never changes and has no underscore. */
  readonly id: string;
  /** For messages. */
  readonly title: string;
  /** The variable that holds the loopback URL of a sandbox's simulation of it. Without it, rehearsals are refused. */
  readonly sandbox?: { readonly variable: string; readonly hint?: string };
  /**
   * Checks the options offline, and fills them in from the environment. In a rehearsal the environment's endpoint and
   * credentials must win over the options'.
   */
  connect(options: Options, environment: Environment): CloudDriver;
}

/** The provider's driver. In a rehearsal that does not simulate it, one that refuses every call. */
export function connect<Options extends CloudOptions>(
  provider: Provider<Options>,
  options: Options,
  environment: Environment,
): CloudDriver {
  const driver = provider.connect(options, environment);
  // Anything else would be written into a record that no later run could read.
  const unfit = [driver.provider, ...driver.zones.map(({ location }) => location)].filter(
    (it) => !/^[a-z0-9][a-z0-9.-]*$/i.test(it),
  );
  const rule = "is no provider's id or location; use letters, digits, dots and hyphens";
  throwProblems(
    provider.title,
    unfit.map((name) => ({ path: JSON.stringify(name), message: rule })),
  );
  const { variable = '', hint = 'Leave its zones out of the rehearsal.' } = provider.sandbox ?? {};
  if (environment.rehearsal === undefined || isLoopbackUrl(environment.env[variable])) return driver;
  const message = `This is a rehearsal, and its sandbox does not simulate ${provider.title}.`;
  const refuse = () => Promise.reject(new TaloskitError(message, { code: 'refused', hint }));
  const writes = { writeRecord: refuse, retireServer: refuse, deleteServer: refuse, resizeServer: refuse };
  const lock = { create: refuse, read: refuse, renew: refuse, remove: refuse };
  return { ...driver, ...writes, observe: refuse, findCluster: refuse, lockStores: () => [lock] };
}
