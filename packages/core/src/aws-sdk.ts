// What every user of the AWS SDK needs. This file does not load the SDK.
import { createRequire } from 'node:module';
import { proxyingAgents } from './agents.js';
import { isRecord } from './collections.js';
import { connectionError } from './connection-errors.js';
import { TaloskitError, messageOf } from './errors.js';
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

const CA_VARIABLE = 'AWS_CA_BUNDLE';

/**
 * For a client's constructor: the environment's proxy and CA bundle. The SDK hands `clientConfig` on to the STS and SSO
 * clients of its credential chain. The instance and container metadata services are asked without either.
 */
export function awsConnectionSettings() {
  const requestHandler = proxyingAgents({ variable: CA_VARIABLE, path: process.env[CA_VARIABLE] });
  return { requestHandler, clientConfig: { requestHandler } };
}

/** As `connectionError`, also where it is the credential chain that could not connect. */
export function awsConnectionError(subject: string, error: unknown): TaloskitError | undefined {
  const { kind, text } = awsFaultOf(error);
  if (kind !== 'no-credentials') return connectionError(subject, error, CA_VARIABLE);
  // The chain keeps only the text of such a fault.
  if (!/certificate|The proxy at|_PROXY|AWS_CA_BUNDLE/.test(text)) return undefined;
  return new TaloskitError(`AWS credentials could not be fetched: ${text}`, {
    code: 'unreachable',
    hint: `Check HTTPS_PROXY and NO_PROXY. For a private CA, such as a proxy's, set ${CA_VARIABLE} to its PEM file.`,
  });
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
