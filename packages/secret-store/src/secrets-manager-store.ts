import type * as Sdk from '@aws-sdk/client-secrets-manager';
import { TaloskitError, hasCode, isRecord, messageOf, systemCode, type CallOptions } from '@taloskit/core';
import { unreachableError, withRequestTimeout, type RemoteOptions } from './remote.js';
import { silenceNodeSupportWarning } from './sdk-warning.js';
import { storeFromBackend, type SecretStore } from './store.js';

export interface SecretsManagerStoreOptions extends RemoteOptions {
  readonly name: string;
  /** Default: the SDK's own, from AWS_REGION or the profile. */
  readonly region?: string;
  /** Default: the account's aws/secretsmanager key. */
  readonly kmsKeyId?: string;
  /** Default: AWS_ENDPOINT_URL, else the region's. */
  readonly endpoint?: string;
}

type Action<T> = (client: Sdk.SecretsManager, options: { abortSignal: AbortSignal }) => Promise<T>;

/** The text of a secrets.yaml, as the secret's string. Credentials come from the SDK's usual chain. */
export function secretsManagerStore(options: SecretsManagerStoreOptions): SecretStore {
  const { name, region, kmsKeyId, endpoint, requestTimeoutMs } = options;
  const location = `AWS secret ${name}${region ? ` in ${region}` : ''}`;

  async function send<T>(call: CallOptions, action: Action<T>): Promise<T> {
    const { SecretsManager } = await import('@aws-sdk/client-secrets-manager');
    silenceNodeSupportWarning();
    const client = new SecretsManager({ region, endpoint, maxAttempts: 1 });
    const request = (abortSignal: AbortSignal) =>
      action(client, { abortSignal }).catch((error: unknown) => {
        throw translate(location, error);
      });
    try {
      return await withRequestTimeout(location, request, { ...call, requestTimeoutMs });
    } finally {
      client.destroy();
    }
  }

  return storeFromBackend({
    location,
    async get(call) {
      try {
        const secret = await send(call, (client, http) => client.getSecretValue({ SecretId: name }, http));
        return secret.SecretString ?? new TextDecoder().decode(secret.SecretBinary);
      } catch (error) {
        if (hasCode(error, 'not-found')) return undefined;
        throw error;
      }
    },
    async putIfAbsent(text, call) {
      const Description = 'The keys of a Talos cluster. They cannot be made again.';
      const secret = { Name: name, SecretString: text, KmsKeyId: kmsKeyId, Description };
      try {
        const { VersionId } = await send(call, (client, http) => client.createSecret(secret, http));
        return VersionId !== undefined;
      } catch (error) {
        if (error instanceof TaloskitError && error.serviceCode === 'ResourceExistsException') return false;
        throw error;
      }
    },
  });
}

function translate(location: string, error: unknown): TaloskitError {
  const { name, $fault: fault, $metadata: metadata } = isRecord(error) ? error : {};
  const serviceCode = String(name);
  const message = `Cannot use ${location}: ${serviceCode}: ${messageOf(error)}`;
  // Only what the service said is quoted. The SDK's complaint about a broken answer shows part of that answer.
  if (fault === undefined) {
    if (name === 'CredentialsProviderError' || name === 'TokenProviderError') {
      const hint = 'Set AWS_PROFILE or the AWS access keys, or log in again.';
      return new TaloskitError(`Cannot use ${location}: there are no AWS credentials.`, { code: 'unauthorized', hint });
    }
    if (messageOf(error).startsWith('Region ')) {
      return new TaloskitError(message, { code: 'invalid-input', hint: "Give the store's region, or set AWS_REGION." });
    }
    return unreachableError(location, systemCode(error));
  }

  const status = Number(isRecord(metadata) ? metadata.httpStatusCode : undefined);
  if (status >= 500 || status === 429 || name === 'ThrottlingException') {
    return new TaloskitError(message, { code: 'unavailable', serviceCode, hint: 'Run again.', transient: true });
  }
  if (name === 'ResourceNotFoundException') {
    // The same code serves for a secret that exists without a value, as it may for a moment while it is created.
    const isEmpty = /staging label/i.test(message);
    const hint = 'Put the bundle in it with "aws secretsmanager put-secret-value", or name a secret that is not taken.';
    const details = isEmpty ? ({ code: 'secrets-missing', transient: true, hint } as const) : undefined;
    return new TaloskitError(message, { code: 'not-found', serviceCode, ...details });
  }
  if (name === 'InvalidRequestException' && /delet/i.test(message)) {
    const hint = 'Bring it back with "aws secretsmanager restore-secret". If its cluster is gone, use another name.';
    return new TaloskitError(message, { code: 'secrets-missing', serviceCode, hint });
  }
  return new TaloskitError(message, {
    code: name === 'AccessDeniedException' ? 'forbidden' : 'refused',
    serviceCode,
    hint: 'Check the name, and that the credentials may call GetSecretValue and CreateSecret and use the KMS key.',
  });
}
