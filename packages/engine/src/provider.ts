import { TaloskitError, rehearsalOf, type Dial } from '@taloskit/core';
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

export function environmentOf({ env = process.env, dial, limits }: EnvironmentOptions = {}): Environment {
  const { id: rehearsal, timeScale, dial: sandboxDial } = rehearsalOf(env);
  const set = Object.fromEntries(Object.entries(env).filter(([, value]) => value));
  return { env: set, rehearsal, timeScale, dial: dial ?? sandboxDial, requestTimeoutMs: limits?.requestMs };
}

/** A place where machines run. */
export interface Provider<Options extends CloudOptions = CloudOptions> {
  /** Stored in the cluster record, so it never changes and has no underscore. */
  readonly id: string;
  /** For messages. */
  readonly title: string;
  /** The variable by which a sandbox says that it simulates this provider. Without it, rehearsals are refused. */
  readonly sandbox?: { readonly variable: string; readonly hint?: string };
  /**
   * Checks the options offline, and fills them in from the environment. In a rehearsal the environment's endpoint and
   * credentials must win over the options'.
   */
  connect(options: Options, environment: Environment): CloudDriver;
}

/** The provider's driver. In a rehearsal that does not simulate it, one that refuses to observe, and so to act. */
export function connect<Options extends CloudOptions>(
  provider: Provider<Options>,
  options: Options,
  environment: Environment,
): CloudDriver {
  const driver = provider.connect(options, environment);
  const { variable = '', hint = 'Leave its zones out of the rehearsal.' } = provider.sandbox ?? {};
  if (environment.rehearsal === undefined || environment.env[variable]) return driver;
  const message = `This is a rehearsal, and its sandbox does not simulate ${provider.title}.`;
  return { ...driver, observe: () => Promise.reject(new TaloskitError(message, { code: 'refused', hint })) };
}
