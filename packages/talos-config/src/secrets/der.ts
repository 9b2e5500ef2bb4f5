import { X509Certificate, createHash, createPublicKey, sign, type KeyObject } from 'node:crypto';
import { createRequire } from 'node:module';
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import type forge from 'node-forge';

type Asn1 = forge.asn1.Asn1;

export interface Subject {
  readonly commonName?: string;
  readonly organizations?: readonly string[];
}

export interface CertificateParts {
  readonly subject: Subject;
  readonly key: KeyObject;
  /** Left out for a self-signed authority. */
  readonly issuer?: { readonly certificate: X509Certificate; readonly key: KeyObject };
  readonly usage: readonly ('server' | 'client')[];
  readonly hosts: readonly string[];
  /** 16 bytes. */
  readonly serial: Buffer;
  readonly notBefore: Date;
  readonly notAfter: Date;
}

const OID = {
  commonName: '2.5.4.3',
  organization: '2.5.4.10',
  subjectKeyId: '2.5.29.14',
  keyUsage: '2.5.29.15',
  subjectAltName: '2.5.29.17',
  basicConstraints: '2.5.29.19',
  authorityKeyId: '2.5.29.35',
  extendedKeyUsage: '2.5.29.37',
  server: '1.3.6.1.5.5.7.3.1',
  client: '1.3.6.1.5.5.7.3.2',
  ed25519: '1.3.101.112',
  ecdsaWithSha256: '1.2.840.10045.4.3.2',
  rsaWithSha256: '1.2.840.113549.1.1.11',
} as const;

// Bit strings: the count of unused bits, then digitalSignature, with keyCertSign for an authority.
const KEY_USAGE = { leaf: '\x07\x80', authority: '\x02\x84' } as const;
const SAN_TAG = { name: 2, address: 7 } as const;

// Loaded on first use, since most runs only read a bundle. Issuing is synchronous, so `import()` will not do.
let library: typeof forge.asn1 | undefined;
const asn1 = () => (library ??= createRequire(import.meta.url)('node-forge/lib/asn1.js') as typeof forge.asn1);

const element = (tagClass: forge.asn1.Class, tag: forge.asn1.Type, value: string | Asn1[]) =>
  asn1().create(tagClass, tag, Array.isArray(value), value);
const universal = (type: keyof typeof forge.asn1.Type, value: string | Asn1[]) =>
  element(asn1().Class.UNIVERSAL, asn1().Type[type], value);
// eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- forge's types know only the universal tags
const tagged = (tag: number, value: string | Asn1[]) => element(asn1().Class.CONTEXT_SPECIFIC, tag, value);
const sequence = (...items: Asn1[]) => universal('SEQUENCE', items);
const oid = (name: keyof typeof OID) => universal('OID', asn1().oidToDer(OID[name]).getBytes());
const toDer = (value: Asn1) => asn1().toDer(value).getBytes();
const fromDer = (bytes: string) => asn1().fromDer(bytes, { decodeBitStrings: false } as never);
const children = (value: Asn1 | undefined) => (Array.isArray(value?.value) ? value.value : []);
const binary = (value: string | readonly number[]) => Buffer.from(value).toString('binary');

/** node-forge signs with RSA alone, so it encodes the certificate and node:crypto signs it. Returns PEM text. */
export function signCertificate(parts: CertificateParts): string {
  const { subject, key, issuer, serial, notBefore, notAfter } = parts;
  const signer = issuer?.key ?? key;
  const publicKey = createPublicKey(key).export({ type: 'spki', format: 'der' });
  const authority = issuer && authorityFields(issuer.certificate);
  const body = sequence(
    tagged(0, [universal('INTEGER', '\x02')]),
    // The leading byte keeps the integer positive and its encoding minimal.
    universal('INTEGER', `\x01${serial.toString('binary')}`),
    algorithm(signer),
    authority?.name ?? name(subject),
    sequence(time(notBefore), time(notAfter)),
    name(subject),
    fromDer(publicKey.toString('binary')),
    tagged(3, [sequence(...extensions(parts, publicKey, authority?.keyId))]),
  );
  const digest = signer.asymmetricKeyType === 'ed25519' ? null : 'sha256';
  const signature = sign(digest, Buffer.from(toDer(body), 'binary'), signer).toString('binary');
  const certificate = sequence(body, algorithm(signer), universal('BITSTRING', `\0${signature}`));
  return new X509Certificate(Buffer.from(toDer(certificate), 'binary')).toString();
}

function algorithm({ asymmetricKeyType: type }: KeyObject): Asn1 {
  if (type === 'rsa') return sequence(oid('rsaWithSha256'), universal('NULL', ''));
  return sequence(oid(type === 'ec' ? 'ecdsaWithSha256' : 'ed25519'));
}

function name({ commonName, organizations = [] }: Subject): Asn1 {
  const part = (type: keyof typeof OID, text: string) =>
    universal('SET', [sequence(oid(type), universal('UTF8', binary(text)))]);
  return sequence(
    ...organizations.map((organization) => part('organization', organization)),
    ...(commonName ? [part('commonName', commonName)] : []),
  );
}

function time(date: Date): Asn1 {
  return date.getUTCFullYear() < 2050
    ? universal('UTCTIME', asn1().dateToUtcTime(date))
    : universal('GENERALIZEDTIME', asn1().dateToGeneralizedTime(date));
}

function extensions({ subject, issuer, usage, hosts }: CertificateParts, publicKey: Buffer, keyId?: string): Asn1[] {
  const yes = universal('BOOLEAN', '\xff');
  const extension = (id: keyof typeof OID, value: Asn1, critical = false) =>
    sequence(oid(id), ...(critical ? [yes] : []), universal('OCTETSTRING', toDer(value)));
  const list = [
    extension('keyUsage', universal('BITSTRING', issuer ? KEY_USAGE.leaf : KEY_USAGE.authority), true),
    extension('extendedKeyUsage', sequence(...usage.map(oid))),
  ];
  if (!issuer) {
    const ownId = createHash('sha256').update(publicKey).digest().toString('binary', 0, 20);
    list.push(extension('basicConstraints', sequence(yes), true));
    list.push(extension('subjectKeyId', universal('OCTETSTRING', ownId)));
  }
  if (keyId) list.push(extension('authorityKeyId', sequence(tagged(0, keyId))));
  if (hosts.length > 0) {
    const isUnnamed = children(name(subject)).length === 0;
    list.push(extension('subjectAltName', sequence(...hosts.map(alternativeName)), isUnnamed));
  }
  return list;
}

function alternativeName(host: string): Asn1 {
  return isIP(host) ? tagged(SAN_TAG.address, binary(ipaddr.parse(host).toByteArray())) : tagged(SAN_TAG.name, host);
}

/** Taken from the authority's own encoding, since verifiers compare the bytes. */
function authorityFields({ raw }: X509Certificate): { name?: Asn1; keyId?: string } {
  const fields = children(children(fromDer(raw.toString('binary')))[0]);
  const keyId = children(children(fields.at(-1))[0])
    .map(children)
    .find(([id]) => id && toDer(id) === toDer(oid('subjectKeyId')))
    ?.at(-1)?.value;
  return { name: fields[5], keyId: typeof keyId === 'string' ? (fromDer(keyId).value as string) : undefined };
}
