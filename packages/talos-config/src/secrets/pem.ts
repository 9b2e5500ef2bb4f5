import { X509Certificate, createPrivateKey, type KeyObject } from 'node:crypto';
import { Secret, type ClientCredentials } from '@taloskit/core';

/** A certificate and its key, each the base64 of its PEM text, as in bundles and machine configs. */
export interface EncodedPair {
  readonly crt: string;
  readonly key: string;
}

export function toBase64(text: string): string {
  return Buffer.from(text).toString('base64');
}

export function fromBase64(encoded: string): string {
  return Buffer.from(encoded, 'base64').toString();
}

export function decodeCertificate(encoded: string): X509Certificate | undefined {
  try {
    return new X509Certificate(fromBase64(encoded));
  } catch {
    return undefined;
  }
}

export function decodeKey(encoded: string): KeyObject | undefined {
  try {
    return createPrivateKey(fromBase64(encoded).replaceAll('ED25519 PRIVATE KEY', 'PRIVATE KEY'));
  } catch {
    return undefined;
  }
}

/** Uses Talos's own PEM labels: before 1.10 it does not read a plain "PRIVATE KEY". */
export function encodeKey(key: KeyObject): string {
  const type = key.asymmetricKeyType === 'rsa' ? 'pkcs1' : key.asymmetricKeyType === 'ec' ? 'sec1' : 'pkcs8';
  const pem = key.export({ type, format: 'pem' }).toString();
  return toBase64(type === 'pkcs8' ? pem.replaceAll('PRIVATE KEY', 'ED25519 PRIVATE KEY') : pem);
}

export function keySecret(key: KeyObject): Secret {
  return new Secret(key.export({ type: 'pkcs8', format: 'pem' }).toString());
}

export function encodeCredentials({ ca, crt, key }: ClientCredentials): EncodedPair & { readonly ca: string } {
  return { ca: toBase64(ca), crt: toBase64(crt), key: encodeKey(createPrivateKey(key.reveal())) };
}

/** False also when either cannot be read. */
export function keyMatchesCertificate({ crt, key }: EncodedPair): boolean {
  const privateKey = decodeKey(key);
  return privateKey !== undefined && decodeCertificate(crt)?.checkPrivateKey(privateKey) === true;
}

/** Whether one client certificate can take the other's place: the same signer and the same rights. */
export function isRenewal(old: string, fresh: { readonly ca: string; readonly crt: string }): boolean {
  const [before, after, authority] = [old, fresh.crt, fresh.ca].map(decodeCertificate);
  if (!before || !after || !authority) return false;
  // Go puts several organizations in one name part, and we put each in its own.
  const rights = (certificate: X509Certificate) => JSON.stringify(subjectParts(certificate).sort());
  return before.verify(authority.publicKey) && rights(before) === rights(after);
}

function subjectParts({ subject = '' }: { readonly subject?: string }): string[] {
  return subject.split(/\n| \+ /);
}
