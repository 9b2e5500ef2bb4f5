import { execFileSync } from 'node:child_process';
import { X509Certificate, createHash, createPrivateKey } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { schematicFor, schematicId } from '@taloskit/image-factory';
import * as talos from '@taloskit/talos-config';
import { parse } from 'yaml';
import { describeWithJudges, judge } from '../support/judges.js';

let home;
beforeEach(() => void (home = mkdtempSync(join(tmpdir(), 'taloskit-secrets-'))));
afterEach(() => rmSync(home, { recursive: true }));

const read = (name) => readFileSync(join(home, name), 'utf8');
const write = (name, secret) => writeFileSync(join(home, name), secret.reveal());
const run = (name, line, ...more) =>
  execFileSync(judge(name), [...line.split(' '), ...more], {
    cwd: home,
    env: { HOME: home },
    stdio: 'pipe',
    encoding: 'utf8',
  });
const talosctl = (line, ...more) => run('talosctl', line, ...more);
const generateConfigs = (...more) =>
  talosctl('gen config demo https://127.0.0.1:6443 --with-secrets secrets.yaml', ...more);
const info = () => JSON.parse(talosctl('--talosconfig talosconfig config info --output json'));
const keyType = (bundle) => createPrivateKey(atob(bundle.reveal().certs.k8sserviceaccount.key)).asymmetricKeyType;

const secrets = await talos.generateSecrets({ serviceAccountKey: 'p256' });

describeWithJudges(['talosctl'], 'talosctl', () => {
  test.each([
    ['rsa', undefined],
    ['ec', 'p256'],
  ] as const)('makes valid configs from our bundle (%s), and both of us get it back from them', async (type, key) => {
    const bundle = await talos.generateSecrets({ serviceAccountKey: key });
    expect(keyType(bundle)).toBe(type);
    write('secrets.yaml', talos.formatSecrets(bundle));
    generateConfigs();
    for (const role of ['controlplane', 'worker']) {
      expect(talosctl(`validate --mode cloud --strict --config ${role}.yaml`)).toContain('is valid');
    }

    talosctl('gen secrets --from-controlplane-config controlplane.yaml --output-file again.yaml');
    expect(read('again.yaml')).toBe(read('secrets.yaml'));
    expect(talos.secretsFromConfig(read('controlplane.yaml')).reveal()).toEqual(bundle.reveal());
    expect(() => talos.secretsFromConfig(read('worker.yaml'))).toThrow('holds no CA keys');
    const { crt, ca } = talos.parseTalosconfig(read('talosconfig')).credentials;
    expect(new X509Certificate(crt).checkIssued(new X509Certificate(ca))).toBe(true);
  });

  test.each([
    ['v1.12', 'rsa'],
    ['v1.6', 'ec'],
    ['v1.2', 'ec'],
  ])('writes a %s bundle (%s) that we read, issue from and write back byte for byte', (contract, type) => {
    talosctl(`gen secrets --talos-version ${contract}`);
    const bundle = talos.parseSecrets(read('secrets.yaml'));
    expect(keyType(bundle)).toBe(type);
    expect(talos.formatSecrets(bundle).reveal()).toBe(read('secrets.yaml'));
    generateConfigs('--talos-version', contract);
    expect(talos.secretsFromConfig(read('controlplane.yaml')).reveal()).toEqual(bundle.reveal());

    const { k8s, k8saggregator, os } = bundle.reveal().certs;
    for (const ca of [k8s, k8saggregator, os]) {
      const issued = talos.issueCertificate({ ca, subject: { commonName: 'a' }, usage: ['client'] });
      const [certificate, authority] = [new X509Certificate(issued.crt), new X509Certificate(issued.ca)];
      expect(certificate.checkIssued(authority) && certificate.verify(authority.publicKey)).toBe(true);
    }
  });

  describe('reads our talosconfig', () => {
    const options = { secrets, cluster: 'demo', endpoints: ['127.0.0.1', '[::1]:50001'] };

    test('with its roles, expiry, endpoints and nodes', () => {
      const validity = { notBefore: new Date('2027-01-01Z'), lifetimeSeconds: 86_400 };
      const roles = ['os:etcd:backup', 'os:reader'];
      write('talosconfig', talos.talosconfig({ ...options, ...validity, roles, nodes: ['127.0.0.1'] }));
      expect(info()).toMatchObject({
        context: 'demo',
        endpoints: options.endpoints,
        nodes: ['127.0.0.1'],
        roles,
        certNotAfter: '2027-01-02',
      });
    });

    test('merged into its own file for another cluster of the same name, as it would merge it', () => {
      talosctl('gen secrets --talos-version v1.6');
      generateConfigs();
      const fresh = talos.talosconfig(options);
      const merged = talos.mergeTalosconfig(read('talosconfig'), fresh);
      write('fresh', fresh);
      talosctl('--talosconfig talosconfig config merge fresh');
      expect(parse(merged.reveal())).toEqual(parse(read('talosconfig')));

      write('talosconfig', merged);
      expect(info()).toMatchObject({ context: 'demo-1', roles: ['os:admin'] });
    });
  });

  // The Image Factory hashes what Go's YAML library writes, and talosctl writes with the same one.
  test('writes kernel arguments as we do when we work out a schematic id', () => {
    const odd = [...'!"#$%&\'()*+,-./:;<=>?@[\\]^_`{|}~'].map((sign) => `a=${sign}b`);
    const kernelArgs = [
      '-console',
      'console=ttyS0,115200',
      'ip=:::::eth0:dhcp',
      'a="b c"',
      `a=${'b c'.repeat(60)}`,
      ...odd,
    ];
    write('secrets.yaml', talos.formatSecrets(secrets));
    const patch = JSON.stringify({ machine: { install: { extraKernelArgs: kernelArgs, grubUseUKICmdline: false } } });
    generateConfigs('--with-docs=false', '--with-examples=false', '--config-patch', patch);
    const [written] = / +extraKernelArgs:\n( {10,}.*\n)+/.exec(read('worker.yaml'))!;
    const hash = createHash('sha256').update(`customization:\n${written.replace(/^ {4}/gm, '')}`);
    expect(schematicId(schematicFor({ kernelArgs }))).toBe(hash.digest('hex'));
  });
});

describeWithJudges(['kubectl'], 'kubectl', () => {
  test('reads a merged kubeconfig, with the other cluster of that name intact', async () => {
    const stranger = await talos.generateSecrets({ serviceAccountKey: 'p256' });
    const at = (secrets, port) => talos.kubeconfig({ secrets, cluster: 'demo', server: `https://127.0.0.1:${port}` });
    write('config', at(stranger, 1));
    run('kubectl', '--kubeconfig config config set-credentials other --token 0123');
    write('config', talos.mergeKubeconfig(read('config'), at(secrets, 2)));

    const view = (...flags) => run('kubectl', '--kubeconfig config config view --raw', ...flags);
    expect(talos.parseKubeconfig(view('--minify')).server).toBe('https://127.0.0.1:2');
    expect(talos.parseKubeconfig(view('--minify', '--context=admin@demo')).server).toBe('https://127.0.0.1:1');
    expect(parse(view()).users).toContainEqual({ name: 'other', user: { token: '0123' } });
  });
});
