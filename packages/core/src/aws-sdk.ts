// What every user of the AWS SDK needs. This file does not load the SDK.
import { createRequire } from 'node:module';
import { isRecord } from './collections.js';
import { messageOf } from './errors.js';
import { MASK } from './secret.js';

/** The SDK's error, without the signed request that it holds. */
export interface AwsFault {
  /** `answer` is an error that the service itself gave; `unreadable` is any other reply. */
  readonly kind: 'no-credentials' | 'no-answer' | 'unreadable' | 'answer';
  readonly status: number;
  /** Without the ending "Exception", which only some services use. */
  readonly serviceCode: string;
  readonly meaning?: 'throttled' | 'unauthorized' | 'forbidden';
  /** Safe to show, except for an unreadable reply, part of which it may quote. */
  readonly text: string;
}

const MEANINGS = [
  ['throttled', /^(RequestLimitExceeded|Throttling|RequestThrottled|TooManyRequests)$/],
  [
    'unauthorized',
    /^(AuthFailure|ExpiredToken|IncompleteSignature|InvalidClientTokenId|InvalidSignature|MissingAuthenticationToken|RequestExpired|SignatureDoesNotMatch|UnrecognizedClient)$/,
  ],
  ['forbidden', /^(AccessDenied|Blocked|OptInRequired|UnauthorizedOperation)$/],
] as const;

export const AWS_CREDENTIALS_HINT =
  'Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or sign in again.';

export function awsMeaningOf(serviceCode = ''): AwsFault['meaning'] {
  return MEANINGS.find(([, codes]) => codes.test(serviceCode))?.[0];
}

export function awsFaultOf(error: unknown): AwsFault {
  const { name, Code, $fault, $metadata } = isRecord(error) ? error : {};
  const status = isRecord($metadata) ? $metadata.httpStatusCode : undefined;
  const serviceCode = String(typeof Code === 'string' ? Code : name).replace(/Exception$/, '');
  const meaning = awsMeaningOf(serviceCode);
  // A signature error quotes the request's headers, session token included.
  const text = meaning === 'unauthorized' ? 'the credentials were refused.' : withoutSecrets(messageOf(error));
  const fault = { status: Number(status), serviceCode, meaning, text };
  if (/^(Credentials|Token)ProviderError$/.test(String(name))) return { ...fault, kind: 'no-credentials' };
  if (typeof status !== 'number') return { ...fault, kind: 'no-answer' };
  return { ...fault, kind: $fault === undefined || name === 'Unknown' ? 'unreadable' : 'answer' };
}

/** User data, tokens and AWS's encoded messages are all long runs of base64. */
function withoutSecrets(text: string): string {
  return text.replace(/[\w+/=%]{40}[\w+/=%-]*|\b(AKIA|ASIA)\w{16}\b/g, MASK).slice(0, 500);
}

/**
 * The SDK warns once that its later releases drop Node 20, which does not concern the pinned one.
 * Call this before constructing a client of `clientPackage`: it marks that warning as already given.
 */
export function silenceAwsNodeWarning(clientPackage: string, importerUrl: string): void {
  try {
    // Resolved from the client, since an installation can hold several copies of the SDK's core.
    const fromClient = createRequire(createRequire(importerUrl).resolve(clientPackage));
    const { state } = fromClient('@aws-sdk/core/client') as { state: { warningEmitted: boolean } };
    state.warningEmitted = true;
  } catch {
    // In a bundle, or with a core that has dropped the flag, the warning is printed and nothing else changes.
  }
}
