import { createHash, createPrivateKey, generateKeyPairSync, hkdfSync, randomBytes, type KeyObject } from 'node:crypto';
import { TaloskitError, checkOptions, rangeProblems, throwProblems, type ClientCredentials } from '@taloskit/core';
import { signCertificate, type Subject } from './der.js';
import { decodeCertificate, decodeKey, encodeKey, fromBase64, keySecret, toBase64, type EncodedPair } from './pem.js';

export type { Subject };

export interface Validity {
  /** Default: five minutes ago, in case this machine's clock runs ahead of the cluster's. */
  readonly notBefore?: Date;
  /** Counted from `notBefore` if that is given, else from now. Default: 365 days. */
  readonly lifetimeSeconds?: number;
}

export interface CertificateOptions extends Validity {
  readonly ca: EncodedPair;
  readonly subject?: Subject;
  readonly usage: readonly ('server' | 'client')[];
  /** Names and addresses that the certificate is good for. */
  readonly hosts?: readonly string[];
}

const YEAR_SECONDS = 365 * 24 * 3600;
const CLOCK_SKEW_MS = 5 * 60_000;
const SERIAL_BYTES = 16;
const SEED_BYTES = 32;
const ED25519_PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

/** The new key is Ed25519 under an Ed25519 authority, and then repeatable for a given `notBefore`; else P-256. */
export function issueCertificate(options: CertificateOptions): ClientCredentials {
  checkOptions('issueCertificate', options, {
    ca: true,
    subject: true,
    usage: true,
    hosts: true,
    notBefore: true,
    lifetimeSeconds: true,
  });
  const { ca, subject = {}, usage, hosts = [] } = options;
  const [certificate, caKey] = [decodeCertificate(ca.crt), decodeKey(ca.key)];
  if (!caKey || !certificate?.checkPrivateKey(caKey)) {
    throw new TaloskitError("The certificate authority's key is missing or does not match its certificate.", {
      code: 'invalid-input',
      hint: "Use the authority from the cluster's secrets bundle or from a control-plane config.",
    });
  }
  const request = { subject, usage, hosts, ...period(options) };
  if (request.notBefore > new Date(certificate.validTo)) {
    throw new TaloskitError(`The certificate authority is valid only until ${certificate.validTo}.`, {
      code: 'invalid-input',
      hint: "Check this machine's clock. If it is right, the cluster's authorities must be rotated.",
    });
  }
  const entropy = options.notBefore ? derivedBytes(caKey, request) : randomBytes(SEED_BYTES + SERIAL_BYTES);
  const key = caKey.asymmetricKeyType === 'ed25519' ? ed25519Key(entropy.subarray(0, SEED_BYTES)) : p256Key();
  // A random key needs a serial of its own.
  const serial = key.asymmetricKeyType === 'ed25519' ? entropy.subarray(SEED_BYTES) : randomBytes(SERIAL_BYTES);
  const crt = signCertificate({ ...request, key, serial, issuer: { certificate, key: caKey } });
  return { ca: fromBase64(ca.crt), crt, key: keySecret(key) };
}

export function createAuthority(subject: Subject, key: KeyObject, notBefore: Date | undefined): EncodedPair {
  const crt = signCertificate({
    subject,
    key,
    usage: ['server', 'client'],
    hosts: [],
    serial: randomBytes(SERIAL_BYTES),
    ...period({ notBefore, lifetimeSeconds: 10 * YEAR_SECONDS }),
  });
  return { crt: toBase64(crt), key: encodeKey(key) };
}

export function p256Key(): KeyObject {
  return generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
}

export function ed25519Key(seed: Buffer = randomBytes(SEED_BYTES)): KeyObject {
  return createPrivateKey({ key: Buffer.concat([ED25519_PKCS8_PREFIX, seed]), format: 'der', type: 'pkcs8' });
}

/** The whole request goes in, so that a reader's certificate never shares its key with an administrator's. */
function derivedBytes(caKey: KeyObject, request: object): Buffer {
  const material = caKey.export({ type: 'pkcs8', format: 'der' });
  const info = createHash('sha256').update(JSON.stringify(request)).digest();
  return Buffer.from(hkdfSync('sha256', material, 'taloskit-certificate-v1', info, SEED_BYTES + SERIAL_BYTES));
}

function period({ notBefore, lifetimeSeconds = YEAR_SECONDS }: Validity): { notBefore: Date; notAfter: Date } {
  const start = Math.floor((notBefore?.getTime() ?? Date.now()) / 1000) * 1000;
  throwProblems('The certificate', [
    ...rangeProblems('lifetimeSeconds', lifetimeSeconds, 1, 100 * YEAR_SECONDS),
    ...(start >= 0 ? [] : [{ path: 'notBefore', message: 'is not a date from 1970 on; give one, or leave it out' }]),
  ]);
  return {
    notBefore: new Date(notBefore ? start : start - CLOCK_SKEW_MS),
    notAfter: new Date(start + lifetimeSeconds * 1000),
  };
}
