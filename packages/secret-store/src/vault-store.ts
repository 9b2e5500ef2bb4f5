import { MASK, TaloskitError, checkOptions, isRecord, problemsError, reveal, systemCode } from '@taloskit/core';
import { throwProblems, valueAt, type CallOptions, type Secret } from '@taloskit/core';
import { unreachableError, withRequestTimeout, withoutBundle, type RemoteOptions } from './remote.js';
import { NOTE_SUFFIX, type Backend } from './slot.js';
import { storeFromBackends, type SecretStore } from './store.js';

export interface VaultStoreOptions extends RemoteOptions {
  /** Inside the mount, as `vault kv get -mount` takes it. */
  readonly path: string;
  /** A KV version 2 engine. Default: "secret". */
  readonly mount?: string;
  /** Default: VAULT_ADDR. */
  readonly address?: string;
  /** Default: VAULT_TOKEN. */
  readonly token?: string | Secret;
  /** Default: VAULT_NAMESPACE. */
  readonly namespace?: string;
}

interface Entry {
  readonly mount: string;
  readonly path: string;
  readonly field: string;
}

interface Answer {
  readonly status: number;
  /** Missing unless Vault itself answered with an error. */
  readonly errors?: readonly string[];
  readonly data: Record<string, unknown>;
}

/** The text of a secrets.yaml, in the field of that name. Address and token are first needed at the first call. */
export function vaultStore(options: VaultStoreOptions): SecretStore {
  checkOptions('vaultStore', options, {
    path: true,
    mount: true,
    address: true,
    token: true,
    namespace: true,
    requestTimeoutMs: true,
  });
  const [mount, path] = [urlPath('mount', options.mount ?? 'secret'), urlPath('path', options.path)];
  return storeFromBackends(
    vaultBackend(options, { mount, path, field: 'secrets.yaml' }),
    vaultBackend(options, { mount, path: `${path}${NOTE_SUFFIX}`, field: 'note' }),
  );
}

function vaultBackend(options: VaultStoreOptions, { mount, path, field }: Entry): Backend {
  const dataPath = `${mount}/data/${path}`;
  const location = `Vault secret ${mount}/${path}`;
  const send = (apiPath: string, call: CallOptions, body?: object) =>
    request({ ...options, location, apiPath, body }, call);

  // A version 1 engine answers the same paths, but ignores check-and-set and so would overwrite.
  async function checkEngine(call: CallOptions): Promise<void> {
    const answer = await send(`sys/internal/ui/mounts/${mount}`, call);
    if (answer.status !== 200) throw errorFor(location, answer);
    if (isRecord(answer.data.options) && answer.data.options.version === '2') return;
    throw new TaloskitError(`Cannot use ${location}: its mount is not a KV version 2 engine.`, {
      code: 'invalid-input',
      hint: 'Name another mount, or make one with "vault secrets enable -version=2 kv".',
    });
  }

  /** The fields of the newest version, or of the one named. */
  async function read(call: CallOptions, version?: number) {
    const answer = await send(version === undefined ? dataPath : `${dataPath}?version=${version}`, call);
    const { status, errors, data } = answer;
    if (status === 200) {
      return { fields: isRecord(data.data) ? data.data : {}, version: String(valueAt(data, 'metadata', 'version')) };
    }
    if (status === 404 && isRecord(data.metadata)) {
      throw new TaloskitError(`${location} has been deleted.`, {
        code: 'secrets-missing',
        hint: 'Bring it back with "vault kv undelete". If its cluster is gone, run "vault kv metadata delete".',
      });
    }
    if (status !== 404 || errors?.length !== 0) throw errorFor(location, answer);
    return undefined;
  }

  return {
    location,
    async get(call) {
      const held = await read(call);
      if (held) return { value: storedText(location, held.fields, field), version: held.version };
      await checkEngine(call);
      return undefined;
    },
    async put({ text, expected }, call) {
      if (expected !== undefined && !/^[1-9]\d*$/.test(expected)) return false;
      await checkEngine(call);
      // A write replaces every field, and the others are the user's.
      const kept = expected === undefined ? undefined : await read(call);
      if (expected !== undefined && !kept) return false;
      const body = { options: { cas: Number(expected ?? 0) }, data: { ...kept?.fields, [field]: text } };
      const answer = await send(dataPath, call, body);
      if (answer.status === 200 && typeof answer.data.version === 'number') return true;
      if (answer.status === 400 && answer.errors?.join().includes('check-and-set')) return false;
      // A token that may create but not update is refused once someone else has been first.
      if (answer.status === 403 && expected === undefined && (await send(dataPath, call)).status === 200) return false;
      throw errorFor(location, answer);
    },
    async hasLanded({ text, expected }, call) {
      const successor = await read(call, Number(expected ?? 0) + 1);
      return successor && successor.fields[field] === text;
    },
  };
}

function urlPath(name: string, text: string): string {
  const parts = text.split('/').filter(Boolean);
  if (parts.length === 0 || parts.some((part) => /^\.\.?$/.test(part))) {
    throw problemsError('The Vault store', [
      { path: name, message: 'is empty or has a "." or ".." part; write it out' },
    ]);
  }
  return parts.map(encodeURIComponent).join('/');
}

function storedText(location: string, fields: Record<string, unknown>, field: string): string {
  const text = fields[field];
  if (typeof text === 'string') return text;
  throw new TaloskitError(`${location} has no "${field}" field.`, {
    code: 'invalid-input',
    hint: `Name another path, or store it with "vault kv patch PATH ${field}=@FILE".`,
  });
}

function connection({ address, token, namespace }: VaultStoreOptions) {
  const { VAULT_ADDR = '', VAULT_TOKEN = '', VAULT_NAMESPACE } = process.env;
  const url = (address ?? VAULT_ADDR).trim().replace(/\/$/, '');
  const secret = reveal(token ?? VAULT_TOKEN).trim();
  const problems = [
    !(/^https?:\/\/[^@]+$/i.test(url) && URL.canParse(url)) && {
      path: 'address',
      message: 'is missing or not a plain URL; set VAULT_ADDR, such as https://vault.example.com:8200',
    },
    !/^[!-~]+$/.test(secret) && {
      path: 'token',
      message: 'is missing or malformed; set VAULT_TOKEN to what "vault print token" shows',
    },
  ];
  throwProblems(
    'The Vault store',
    problems.filter((problem) => problem !== false),
  );
  const space = namespace ?? VAULT_NAMESPACE;
  const headers = { 'x-vault-request': 'true', 'x-vault-token': secret, ...(space && { 'x-vault-namespace': space }) };
  return { url, headers };
}

async function request(
  { location, apiPath, body, ...options }: VaultStoreOptions & { location: string; apiPath: string; body?: object },
  call: CallOptions,
): Promise<Answer> {
  const { url, headers } = connection(options);
  const target = `${location} at ${url}`;
  const unreachable = (error: Error): never => {
    throw unreachableError(target, systemCode(error.cause));
  };
  const post = body && { method: 'POST', body: JSON.stringify(body) };
  const exchange = async (signal: AbortSignal): Promise<Answer> => {
    // Following a redirect would hand the token and the bundle to wherever it points.
    const init = { ...post, headers, signal, redirect: 'manual' } as const;
    const response = await fetch(`${url}/v1/${apiPath}`, init).catch(unreachable);
    const json: unknown = await response.json().catch(response.ok ? unreachable : () => undefined);
    const { errors, data } = isRecord(json) ? json : {};
    return {
      status: response.status,
      errors: Array.isArray(errors)
        ? errors.map((each) => withoutBundle(String(each).replaceAll(headers['x-vault-token'], MASK)))
        : undefined,
      data: isRecord(data) ? data : {},
    };
  };
  return withRequestTimeout(target, exchange, { ...call, requestTimeoutMs: options.requestTimeoutMs });
}

function errorFor(location: string, { status, errors = [] }: Answer): TaloskitError {
  const reason = errors.join('; ').replace(/\s+/g, ' ').trim();
  const message = `Cannot use ${location}: HTTP ${status}${reason ? `, ${reason}` : '.'}`;
  if (status === 401 || status === 403) {
    const hint =
      'Check VAULT_TOKEN and the mount, and that the policy grants "read" and "create" on MOUNT/data/PATH, and "update" to replace what is there.';
    return new TaloskitError(message, { code: 'forbidden', hint });
  }
  // 412 is a replica that has not caught up.
  if (status === 412 || status === 429 || status >= 500) {
    const hint = 'Check that Vault is up and unsealed, then run again.';
    return new TaloskitError(message, { code: 'unavailable', hint, transient: true });
  }
  return new TaloskitError(message, {
    code: 'refused',
    hint: "Check the mount and the namespace, and that VAULT_ADDR is the address of Vault's active node.",
  });
}
