import { Secret, TaloskitError, retry, type CallOptions } from '@taloskit/core';
import { formatSecrets, generateSecrets, parseSecrets } from '@taloskit/talos-config';
import type { GenerateSecretsOptions, SecretsBundle } from '@taloskit/talos-config';

/** Holds one cluster's bundle. It has no way to change or delete it. */
export interface SecretStore {
  /** Where the bundle lives, for messages. */
  readonly location: string;
  /** Gives undefined only if the bundle is surely absent; any doubt is an error. */
  read(options?: CallOptions): Promise<SecretsBundle | undefined>;
  /** Never overwrites. Returns the bundle that the store holds afterwards, which may be someone else's. */
  create(bundle: SecretsBundle, options?: CallOptions): Promise<SecretsBundle>;
}

/** One attempt at each step, on the text of a secrets.yaml. */
export interface Backend {
  readonly location: string;
  get(options: CallOptions): Promise<string | undefined>;
  /** Gives false, having changed nothing, if something is there already. */
  putIfAbsent(text: string, options: CallOptions): Promise<boolean>;
}

const ATTEMPTS = 5;

export function storeFromBackend(backend: Backend): SecretStore {
  const { location } = backend;
  const retried = <T>(call: () => Promise<T>, options: CallOptions) => retry(call, { ...options, attempts: ATTEMPTS });

  async function readOnce(options: CallOptions): Promise<SecretsBundle | undefined> {
    const text = await backend.get(options);
    return text === undefined ? undefined : parseSecrets(text, { file: location });
  }

  async function readExisting(options: CallOptions): Promise<SecretsBundle> {
    const existing = await readOnce(options);
    if (existing) return existing;
    // A remote store's reads can lag its writes.
    throw new TaloskitError(`${location} is taken, but holds no secrets bundle that can be read.`, {
      code: 'conflict',
      hint: 'Run again. If this lasts, look at what is stored there.',
      transient: true,
    });
  }

  return {
    location,
    read: (options = {}) => retried(() => readOnce(options), options),
    async create(bundle, options = {}) {
      const text = formatSecrets(bundle).reveal();
      // What is stored stays for good, so it must be known to read back.
      parseSecrets(text);
      // After a lost reply the next attempt finds our own bundle there, and returns it as the existing one.
      const isStored = await retried(() => backend.putIfAbsent(text, options), options);
      return isStored ? bundle : retried(() => readExisting(options), options);
    },
  };
}

/** Lasts as long as the object, for tests and rehearsals. */
export function memoryStore(): SecretStore {
  let held: Secret | undefined;
  return storeFromBackend({
    location: 'memory',
    get: () => Promise.resolve(held?.reveal()),
    putIfAbsent(text) {
      const isFirst = held === undefined;
      held ??= new Secret(text);
      return Promise.resolve(isFirst);
    },
  });
}

/** For a cluster that exists: an absent bundle is an error, since a new one would not open it. */
export async function loadSecrets(store: SecretStore, options?: CallOptions): Promise<SecretsBundle> {
  const bundle = await store.read(options);
  if (bundle) return bundle;
  throw new TaloskitError(`There is no secrets bundle at ${store.location}.`, {
    code: 'secrets-missing',
    hint: 'Restore it from a backup, or point to the store that holds it. New secrets cannot open a cluster that exists.',
  });
}

/** For a cluster that may be new. Callers that race all get the same bundle. */
export async function loadOrCreateSecrets(
  store: SecretStore,
  options: CallOptions & GenerateSecretsOptions = {},
): Promise<SecretsBundle> {
  return (await store.read(options)) ?? store.create(await generateSecrets(options), options);
}
