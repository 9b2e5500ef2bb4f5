import { X509Certificate, createPrivateKey } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { Secret } from '@taloskit/core';
import { parse } from 'yaml';
import {
  formatSecrets,
  generateSecrets,
  kubeconfig,
  mergeKubeconfig,
  mergeTalosconfig,
  parseKubeconfig,
  parseSecrets,
  parseTalosconfig,
  talosconfig,
} from './index.js';
import { failure, leaks } from './testing/leaks.js';

const secrets = await generateSecrets({ serviceAccountKey: 'p256' });
const stranger = await generateSecrets({ serviceAccountKey: 'p256' });
const talos = (options = {}) => talosconfig({ secrets, cluster: 'demo', endpoints: ['203.0.113.5'], ...options });
const kube = (options = {}) => kubeconfig({ secrets, cluster: 'demo', server: 'https://203.0.113.5:6443', ...options });
const data = (secret) => parse(secret.reveal(), { version: '1.1' });

describe('a talosconfig', () => {
  const text = talos({ nodes: ['10.1.11.11'] }).reveal();

  test('is byte-identical for the same secrets and notBefore', () => {
    const notBefore = new Date('2027-01-01T00:00:00Z');
    const reloaded = parseSecrets(formatSecrets(secrets).reveal());
    expect(talos({ notBefore }).reveal()).toBe(talos({ notBefore, secrets: reloaded }).reveal());
    expect(talos({ notBefore }).reveal()).not.toBe(talos({ notBefore, secrets: stranger }).reveal());
  });

  test.each([
    ['as written', text],
    ['with a BOM and CRLF', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['with no current context but only one to choose', text.replace('context: demo\n', '')],
    ['with capitalised keys', text.replace('contexts:', 'Contexts:').replace('endpoints:', 'Endpoints:')],
    ['with the old target field', text.replace(/endpoints:\s+- /, 'target: ')],
  ])('reads back %s', (_, variant) => {
    const { credentials, ...rest } = parseTalosconfig(variant);
    expect(rest).toEqual({ context: 'demo', endpoints: ['203.0.113.5'], nodes: ['10.1.11.11'] });
    expect(new X509Certificate(credentials.crt).checkPrivateKey(createPrivateKey(credentials.key.reveal()))).toBe(true);
    expect(credentials.ca).toBe(atob(secrets.reveal().certs.os.crt));
  });

  test.each([
    ['', 'is empty'],
    [kube().reveal(), 'is another kind of file'],
    ['context: ""\ncontexts: {}', 'context is not set; issue a new one'],
    [text.replace('context: demo', 'context: gone'), 'lacks the current context; choose one of demo'],
    [text.replace(/endpoints:\s+- /, 'endpoints: '), 'config:4:9: contexts.demo.endpoints is not a list'],
    [text.replace(/ +key: .*\n/, ''), 'contexts.demo.key is missing'],
    [text.replace(/key: .*/, `key: ${stranger.reveal().certs.os.key}`), 'does not match its certificate'],
    [text.slice(0, -60), 'contexts.demo.key is not the base64 of a PEM private key'],
    [text.replace('key: ', 'key: "'), 'lacks a closing quote'],
  ])('is refused with the reason and no key (%#)', (variant, message) => {
    const error = failure(() => parseTalosconfig(variant, { file: 'config' }));
    expect(error.message).toContain(message);
    expect(leaks(error, variant + text)).toEqual([]);
  });
});

describe('merging a talosconfig', () => {
  const merge = (existing, fresh) => mergeTalosconfig(existing.reveal(), fresh);

  test.each(['', '\n# nothing yet\n', 'context: ""\ncontexts: {}\n', 'context:\ncontexts:\n'])('into %j', (empty) => {
    const fresh = talos();
    expect(data(mergeTalosconfig(empty, fresh))).toEqual(data(fresh));
  });

  test('keeps other contexts as they were written', () => {
    const held = ['# the lab', 'password: 0123456', 'big: 12345678901234567890', 'quoted: "true"', 'plain: true'];
    const existing = `context: lab\ncontexts:\n  lab:\n${held.map((line) => `    ${line}\n`).join('')}    none:\n`;
    const merged = mergeTalosconfig(existing, talos());
    for (const line of held) expect(merged.reveal()).toContain(line);
    expect(data(merged)).toMatchObject({ context: 'demo', contexts: { lab: data(new Secret(existing)).contexts.lab } });
  });

  test("renews this cluster's context in place, keeping its chosen nodes", () => {
    const fresh = talos({ endpoints: ['203.0.113.6'] });
    expect(data(merge(talos({ nodes: ['10.1.11.11'] }), fresh)).contexts).toEqual({
      demo: { ...data(fresh).contexts.demo, nodes: ['10.1.11.11'] },
    });
  });

  test.each([
    ['another cluster of the same name', { secrets: stranger }],
    ['other roles', { roles: ['os:reader'] }],
  ])('keeps the credentials of %s, and adds one context however often it is run', (_, options) => {
    const [old, fresh] = [talos(options), talos()];
    const merged = merge(merge(old, talos()), fresh);
    expect(data(merged)).toEqual({
      context: 'demo-1',
      contexts: { demo: data(old).contexts.demo, 'demo-1': data(fresh).contexts.demo },
    });
    expect(parseTalosconfig(merged.reveal(), { context: 'demo' }).context).toBe('demo');
  });

  test('leaves a context alone that is an alias of the renewed one', () => {
    const old = talos();
    const existing = `${old.reveal().replace('    demo:', '    demo: &shared')}    copy: *shared\n`;
    expect(data(mergeTalosconfig(existing, talos())).contexts.copy).toEqual(data(old).contexts.demo);
  });

  test.each(['no', '123', 'a: b'])('keeps the name %j as text', (cluster) => {
    expect(data(merge(talos(), talos({ cluster })))).toMatchObject({ context: cluster, contexts: { [cluster]: {} } });
  });
});

describe('a kubeconfig', () => {
  const merge = (existing, fresh) => mergeKubeconfig(existing.reveal(), fresh);

  test('reads back', () => {
    const { credentials, ...rest } = parseKubeconfig(kube({ tlsServerName: 'api.test' }).reveal());
    expect(rest).toEqual({ server: 'https://203.0.113.5:6443', tlsServerName: 'api.test' });
    expect(new X509Certificate(credentials.crt).verify(new X509Certificate(credentials.ca).publicKey)).toBe(true);
    expect(() => parseKubeconfig(kube().reveal().replace('user: admin@demo', 'user: x'))).toThrow('names no entry');
    expect(() => parseKubeconfig(kube({ server: '203.0.113.5' }).reveal())).toThrow('is not a URL');
  });

  test('merges into the empty file that kubectl writes', () => {
    const empty = 'apiVersion: v1\nclusters: null\ncontexts: null\ncurrent-context: ""\nkind: Config\nusers: null\n';
    const fresh = kube();
    expect(data(mergeKubeconfig(empty, fresh))).toEqual(data(fresh));
  });

  test('is renewed in place, keeping the namespace but not a stale server name', () => {
    const inWeb = (secret) => new Secret(secret.reveal().replace('namespace: default', 'namespace: web'));
    const fresh = kube({ server: 'https://203.0.113.6:6443' });
    expect(data(merge(inWeb(kube({ tlsServerName: 'old.test' })), fresh))).toEqual(data(inWeb(fresh)));
  });

  test.each([
    ['another name', kube({ secrets: stranger, cluster: 'lab' }), 'admin@demo'],
    ['the same name', kube({ secrets: stranger }), 'admin@demo-1'],
    ['a token under our user name', new Secret('users: [{name: admin@demo, user: {token: abc}}]'), 'admin@demo-1'],
    ['a context under our name', new Secret('contexts: [{name: admin@demo, context: {cluster: x}}]'), 'admin@demo-1'],
  ])('keeps every entry of a cluster with %s', (_, old, current) => {
    const fresh = kube();
    const merged = merge(merge(old, kube()), fresh);
    for (const section of ['clusters', 'users', 'contexts']) {
      expect(data(merged)[section].slice(0, -1)).toEqual(data(old)[section] ?? []);
    }
    expect(data(merged)['current-context']).toBe(current);
    expect(parseKubeconfig(merged.reveal()).credentials.crt).toBe(parseKubeconfig(fresh.reveal()).credentials.crt);
  });
});

describe.each([
  ['talosconfig', mergeTalosconfig, talos(), kube()],
  ['kubeconfig', mergeKubeconfig, kube(), talos()],
])('a %s is never merged into', (_, merge, fresh, otherKind) => {
  test.each([
    ['the other kind', otherKind.reveal()],
    ['a secrets bundle', formatSecrets(secrets).reveal()],
    ['a manifest', 'apiVersion: v1\nkind: Secret\n'],
    ['plain text', 'my notes\n'],
    ['two documents', `${fresh.reveal()}---\n${fresh.reveal()}`],
    ['a damaged file', 'contexts: 3\n'],
  ])('%s', (_, existing) => {
    const error = failure(() => merge(existing, fresh, { file: 'target' }));
    expect(error).toMatchObject({ code: 'invalid-input', message: expect.stringContaining('target:') });
    expect(leaks(error, existing)).toEqual([]);
  });
});
