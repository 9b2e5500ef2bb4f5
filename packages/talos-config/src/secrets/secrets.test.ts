import { X509Certificate, createPrivateKey } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:tls';
import { inspect } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { Secret } from '@taloskit/core';
import { parse, stringify } from 'yaml';
import {
  formatSecrets,
  generateSecrets,
  issueCertificate,
  keyMatchesCertificate,
  kubernetesCredentials,
  parseSecrets,
  secretsFingerprint,
  secretsFromConfig,
  talosCredentials,
} from './index.js';
import { failure, leaks } from './testing/leaks.js';

const bundle = await generateSecrets({ serviceAccountKey: 'p256' });
const other = await generateSecrets({ serviceAccountKey: 'p256' });
const { certs } = bundle.reveal();
const text = formatSecrets(bundle).reveal();
const DAY = 86_400_000;

function edited(edit) {
  const data = parse(text);
  edit(data);
  return stringify(data, { lineWidth: 0 });
}

describe('a bundle', () => {
  test('shows nothing when it is printed', () => {
    expect(leaks([bundle, formatSecrets(bundle), talosCredentials(bundle).key], text)).toEqual([]);
    expect(inspect(talosCredentials(bundle))).not.toContain('PRIVATE');
  });

  test.each([
    ['as written', text],
    ['with a BOM and CRLF', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['with comments, markers and blank lines', `# ours\n---\n${text.replaceAll('\n', '  \n\n')}...\n`],
    ['with keys in another case', text.replace(/^( *\w+):/gm, (key) => key.toUpperCase())],
    ['as JSON', JSON.stringify(parse(text))],
    ['with long values folded', text.replace(/(crt: \S{40})/g, '$1\n          ')],
  ])('reads back the same %s', (_, variant) => {
    expect(parseSecrets(variant).reveal()).toEqual(bundle.reveal());
  });

  test('keeps a token of digits as text', () => {
    const token = '012345.1234567890123450';
    const read = parseSecrets(text.replace(/bootstraptoken: .*/, `bootstraptoken: ${token}`));
    expect(parseSecrets(formatSecrets(read).reveal()).reveal().secrets.bootstraptoken).toBe(token);
  });

  test('keeps an old AES-CBC key, and refuses it beside a secretbox key', () => {
    const old = parseSecrets(text.replace('secretbox', 'aescbc')).reveal().secrets;
    expect(Object.keys(old)).toEqual(['bootstraptoken', 'aescbcencryptionsecret']);
    const both = edited((data) => (data.secrets.aescbcencryptionsecret = old.aescbcencryptionsecret));
    expect(() => parseSecrets(both)).toThrow('a bundle holds only one');
  });

  test('has all its faults reported at once, by line and with no value', () => {
    const damaged = edited((data) => {
      data.cluster.secret = data.cluster.secret.slice(4);
      data.secrets.bootstraptoken += 'X';
      delete data.trustdinfo;
      data.certs.etcd.key = other.reveal().certs.etcd.key;
      data.certs.k8s.crt = [data.certs.k8s.crt];
      data.certs.os.key = `!${data.certs.os.key}`;
    });
    const error = failure(() => parseSecrets(damaged, { file: 'secrets.yaml' }));
    expect(error.problems.map(({ line, path, message }) => `${line} ${path} ${message.split(';')[0]}`)).toEqual([
      '3 cluster.secret is not the base64 of 32 bytes',
      '5 secrets.bootstraptoken is not 6 and 16 lower-case letters or digits joined by a dot',
      '1 trustdinfo.token is missing',
      '10 certs.etcd.key does not match its certificate',
      '12 certs.k8s.crt is not text',
      '22 certs.os.key is not the base64 of a PEM private key',
    ]);
    expect(error.message).toContain('secrets.yaml:3:3');
    expect(leaks(error, damaged)).toEqual([]);
  });

  test('is refused when cut short or when a line is broken, and no error quotes it', () => {
    const lines = text.trimEnd().split('\n');
    const cuts = Array.from({ length: 100 }, (_, i) => text.slice(0, Math.floor((i * text.length) / 100)));
    const breaks = [(line) => line.replace(':', ''), (line) => line.replace(/:/, ': "'), (line) => `\t${line}`];
    const broken = breaks.flatMap((edit) => lines.map((line, i) => lines.with(i, edit(line)).join('\n')));
    for (const variant of [...cuts, ...broken]) {
      const error = failure(() => parseSecrets(variant));
      expect(error.code).toBe('invalid-input');
      expect(leaks(error, text)).toEqual([]);
    }
  });

  test.each([
    ['', 'is empty'],
    ['- a', 'is not a YAML map'],
    [`${text}---\n${text}`, 'second YAML document'],
    ['machine: {type: worker}', 'is a machine config'],
    ['context: a\ncontexts: {}', 'is a talosconfig or kubeconfig'],
    [`${text}#${'x'.repeat(2 ** 20)}`, 'larger than the limit'],
  ])('is not some other file (%#)', (variant, message) => {
    expect(() => parseSecrets(variant)).toThrow(message);
  });

  test('cannot come from a worker config or from a file that is no config', () => {
    expect(() => secretsFromConfig('machine: {type: worker}')).toThrow('machine.type is a worker');
    expect(() => secretsFromConfig(text)).toThrow('has no "machine" section');
  });
});

describe('the fingerprint', () => {
  test('follows the cluster id and each authority, and no secret value', () => {
    const changed = (edit) => secretsFingerprint(new Secret(parse(edited(edit))));
    const own = secretsFingerprint(bundle);
    expect(changed((data) => (data.cluster.id = 'other'))).not.toBe(own);
    for (const name of ['os', 'k8s', 'etcd', 'k8saggregator']) {
      expect(changed((data) => (data.certs[name] = other.reveal().certs[name]))).not.toBe(own);
    }
    const { cluster, secrets, trustdinfo } = other.reveal();
    const rest = (data) => ({ secrets, trustdinfo, cluster: { ...cluster, id: data.cluster.id } });
    expect(changed((data) => Object.assign(data, rest(data)))).toBe(own);
  });

  test('never changes between releases', () => {
    const crt = btoa(`-----BEGIN CERTIFICATE-----
MIHSMIGFAhRJc4fgJkALW6smJ3WBMBmGEFz7oTAFBgMrZXAwDDEKMAgGA1UECgwB
dDAeFw0yNzAxMDIwODQzNTRaFw0yNzAyMDEwODQzNTRaMAwxCjAIBgNVBAoMAXQw
KjAFBgMrZXADIQDmoIuERfodv5tWnuFEmwZcLYF14D1T+Ny5K4UiCgSenTAFBgMr
ZXADQQD9oXEGM0k4MpZhyDPaXy3hOEtYO6Ct6e4TBP1IbOEhl6covXpVYU9ti3X1
vyJpUj0edWsIijYESOm2nLAookkG
-----END CERTIFICATE-----
`);
    const pinned = {
      cluster: { id: 'id' },
      certs: { os: { crt }, k8s: { crt }, etcd: { crt }, k8saggregator: { crt } },
    };
    expect(secretsFingerprint(new Secret(pinned) as never)).toBe('a01d7cbb22c6a9c979022a9294eb091a');
  });
});

describe('certificates', () => {
  test.each(['os', 'k8s'])('of the %s authority carry mutual TLS', async (name) => {
    const options = ({ ca, crt, key }) => ({ ca, cert: crt, key: key.reveal() });
    const served = issueCertificate({ ca: certs[name], usage: ['server'], hosts: ['api.test', '127.0.0.1', '::1'] });
    const client = name === 'os' ? talosCredentials(bundle) : kubernetesCredentials(bundle);
    const server = createServer({ ...options(served), requestCert: true }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const socket = connect({ ...options(client), host: '127.0.0.1', port: (server.address() as { port }).port });
    const [[peer]] = await Promise.all([once(server, 'secureConnection'), once(socket, 'secureConnect')]);
    const { subject } = peer.getPeerCertificate();
    socket.destroy();
    server.close();

    expect({ ...subject }).toEqual(name === 'os' ? { O: 'os:admin' } : { O: 'system:masters', CN: 'admin' });
    expect(new X509Certificate(served.crt).checkHost('api.test')).toBe('api.test');
    expect(new X509Certificate(served.crt).checkIP('::1')).toBe('::1');
    expect(createPrivateKey(client.key.reveal()).asymmetricKeyType).toBe(name === 'os' ? 'ed25519' : 'ec');
  });

  test('are backdated without shortening a short lifetime', () => {
    const before = Date.now();
    const { validFrom, validTo } = new X509Certificate(talosCredentials(bundle, { lifetimeSeconds: 60 }).crt);
    expect(Date.parse(validTo)).toBeGreaterThan(before + 58_000);
    expect(Date.parse(validTo) - Date.parse(validFrom)).toBe(360_000);
  });

  test('can last past 2049', () => {
    const { crt } = talosCredentials(bundle, { notBefore: new Date('2020-01-01Z'), lifetimeSeconds: 86_400 * 14_610 });
    expect(new Date(new X509Certificate(crt).validTo)).toEqual(new Date('2060-01-01Z'));
  });

  test('after thirteen months the bundle alone gives working credentials', async () => {
    const then = new Date(Date.now() - 396 * DAY);
    const stored = formatSecrets(await generateSecrets({ serviceAccountKey: 'p256', now: then })).reveal();
    const isCurrent = ({ validFrom, validTo }) =>
      Date.parse(validFrom) < Date.now() && Date.now() < Date.parse(validTo);
    for (const issue of [talosCredentials, kubernetesCredentials]) {
      const [old, fresh] = [issue(parseSecrets(stored), { notBefore: then }), issue(parseSecrets(stored))];
      const [authority, certificate] = [new X509Certificate(old.ca), new X509Certificate(fresh.crt)];
      expect([new X509Certificate(old.crt), certificate, authority].map(isCurrent)).toEqual([false, true, true]);
      expect(certificate.checkIssued(authority) && certificate.verify(authority.publicKey)).toBe(true);
    }
  });

  test('share a key only for the same roles and notBefore', () => {
    const notBefore = new Date('2027-01-01Z');
    const key = (options) => talosCredentials(bundle, options).key.reveal();
    expect(key({ notBefore })).toBe(key({ notBefore }));
    expect(key({ notBefore })).not.toBe(key({ notBefore, roles: ['os:reader'] }));
    expect(key({})).not.toBe(key({}));
  });

  test.each([
    [{ roles: ['admin'] }, 'did you mean "os:admin"?'],
    [{ roles: [] }, 'roles is empty'],
    [{ lifetimeSeconds: 0 }, 'lifetimeSeconds is 0'],
    [{ notBefore: new Date(NaN) }, 'notBefore is not a date'],
    [{ notBefore: new Date(Date.now() + 4000 * DAY) }, 'authority is valid only until'],
  ])('are refused for %j', (options, message) => {
    expect(() => talosCredentials(bundle, options)).toThrow(message);
  });

  test("need the authority's own key", () => {
    const mixed = { crt: certs.os.crt, key: other.reveal().certs.os.key };
    expect([certs.os, mixed, { ...mixed, key: '' }].map(keyMatchesCertificate)).toEqual([true, false, false]);
    expect(() => issueCertificate({ ca: mixed, usage: ['client'] })).toThrow('does not match');
  });
});
