import { isIPv4 } from 'node:net';
import {
  TaloskitError,
  checkFingerprint,
  observeClouds,
  type CallOptions,
  type Observation,
  type ObserveOptions,
} from '@taloskit/core';
import { secretsFingerprint, type SecretsBundle } from '@taloskit/talos-config';
import { checkRehearsal, environmentOf, type Environment, type EnvironmentOptions } from './environment.js';
import { localOf, type Local } from './local.js';
import { define, type Definition } from './spec/definition.js';
import { readSpec, type ClusterSource } from './spec/source.js';

export interface ClusterOptions extends CallOptions, EnvironmentOptions {
  /** What a spec object's relative paths start from. Default: the working directory. */
  readonly directory?: string;
}

/** What every command starts from. */
export interface Context {
  readonly definition: Definition;
  readonly environment: Environment;
  readonly local: Local;
  readonly limits: ClusterOptions['limits'];
  readonly call: CallOptions;
}

/** Reads the spec and its files. It contacts nothing. */
export async function open(source: ClusterSource, options: ClusterOptions): Promise<Context> {
  const { signal, onProgress, limits, directory } = options;
  const environment = environmentOf(options);
  const definition = await define(await readSpec(source, directory), environment);
  const call = { signal, onProgress, timeScale: options.timeScale ?? environment.timeScale };
  return { definition, environment, local: localOf(definition, environment), limits, call };
}

export function dnsNameOf({ spec: { endpoint } }: Definition): string | undefined {
  return endpoint === undefined || isIPv4(endpoint) ? undefined : endpoint;
}

export function observe({ definition, environment }: Context, options: ObserveOptions): Promise<Observation> {
  checkRehearsal(environment, definition.drivers);
  const mayKeepDns = dnsNameOf(definition) !== undefined && environment.hcloud.token !== undefined;
  const drivers = definition.drivers.filter(
    ({ zones, provider }) => zones.length > 0 || (provider === 'hcloud' && mayKeepDns),
  );
  return observeClouds({ drivers, dormant: definition.drivers.filter((driver) => !drivers.includes(driver)) }, options);
}

export function isLive({ record, inventory }: Observation): boolean {
  return record !== undefined || inventory.servers.length > 0;
}

/** Throws unless the stored bundle, or its absence, fits what is live. */
export function checkSecrets(
  { local, definition }: Context,
  observation: Observation,
  secrets: SecretsBundle | undefined,
): void {
  if (secrets) checkFingerprint(observation.inventory, secretsFingerprint(secrets));
  else if (isLive(observation)) {
    throw new TaloskitError(
      `Cluster "${definition.spec.name}" exists, but its secrets are not at ${local.store.location}.`,
      {
        code: 'secrets-missing',
        hint: 'Put them back: new ones would not open it. To give the cluster up, run `taloskit destroy --without-secrets`.',
      },
    );
  }
}

/** For commands that need a cluster which exists. */
export async function observeExisting(context: Context): Promise<{ observation: Observation; secrets: SecretsBundle }> {
  const [observation, secrets] = await Promise.all([
    observe(context, context.call),
    context.local.store.read(context.call),
  ]);
  checkSecrets(context, observation, secrets);
  if (secrets && isLive(observation)) return { observation, secrets };
  throw new TaloskitError(`Nothing of cluster "${context.definition.spec.name}" exists with these credentials.`, {
    code: 'not-found',
    hint: 'Create it with `taloskit apply`, or check that the token is for the right project.',
  });
}
