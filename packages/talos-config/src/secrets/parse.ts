import { Secret } from '@taloskit/core';
import type { BundleData, SecretsBundle } from './bundle.js';
import { Field, SecretFile, readPair, type SourceOptions } from './fields.js';

/** Each part of a bundle, with the machine config field that carries it. */
const CONFIG_PATHS = {
  'cluster.id': 'cluster.id',
  'cluster.secret': 'cluster.secret',
  'secrets.bootstraptoken': 'cluster.token',
  'secrets.aescbcencryptionsecret': 'cluster.aescbcEncryptionSecret',
  'secrets.secretboxencryptionsecret': 'cluster.secretboxEncryptionSecret',
  'trustdinfo.token': 'machine.token',
  'certs.etcd': 'cluster.etcd.ca',
  'certs.k8s': 'cluster.ca',
  'certs.k8saggregator': 'cluster.aggregatorCA',
  'certs.k8sserviceaccount': 'cluster.serviceAccount',
  'certs.os': 'machine.ca',
} as const;

type Part = keyof typeof CONFIG_PATHS;

const at = (root: Field, path: string) => path.split('.').reduce((field, key) => field.get(key), root);

/** Reads and checks a secrets.yaml, talosctl's or ours. */
export function parseSecrets(text: string, options: SourceOptions = {}): SecretsBundle {
  const hint = 'restore the bundle from a backup, or import it from a control-plane config';
  const file = new SecretFile(text, 'secrets bundle', options);
  const root = file.root(hint);
  if (root.get('machine').node) root.fail('is a machine config; import the bundle from it with secretsFromConfig');
  if (root.get('contexts').node) root.fail('is a talosconfig or kubeconfig; give the secrets bundle, secrets.yaml');
  const data = readBundle((part) => at(root, part), hint);
  file.check();
  return new Secret(data);
}

/** Recovers the bundle from a control plane's machine config. */
export function secretsFromConfig(text: string, options: SourceOptions = {}): SecretsBundle {
  const hint = "give a control plane's whole machine config, of contract 1.13 or earlier";
  const file = new SecretFile(text, 'machine config', options);
  const documents = file.input.roots().map((node) => new Field(file, '', node));
  const root =
    documents.find((document) => document.get('machine').node) ??
    new Field(file, '', undefined).fail(`has no "machine" section; ${hint}`);
  const type = at(root, 'machine.type');
  if (['worker', 'join'].includes(type.optionalText())) type.fail(`is a worker, which holds no CA keys; ${hint}`);
  const data = readBundle((part) => at(root, CONFIG_PATHS[part]), hint);
  file.check();
  return new Secret(data);
}

function readBundle(field: (part: Part) => Field, hint: string): BundleData {
  const bytes = (part: Part) =>
    field(part).base64('32 bytes', (text) => Buffer.byteLength(text, 'base64') === 32, hint);
  const authority = (part: Part) => readPair(field(part).get('crt'), field(part).get('key'), hint);

  const cluster = { id: field('cluster.id').text(hint), secret: bytes('cluster.secret') };
  const bootstraptoken = field('secrets.bootstraptoken').text(hint);
  if (bootstraptoken && !/^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(bootstraptoken)) {
    field('secrets.bootstraptoken').report(`is not 6 and 16 lower-case letters or digits joined by a dot; ${hint}`);
  }
  const aescbc = field('secrets.aescbcencryptionsecret');
  if (aescbc.optionalText() && field('secrets.secretboxencryptionsecret').optionalText()) {
    aescbc.report('is set beside the secretbox key, and a bundle holds only one; move it to a control-plane patch');
  }
  const encryption = aescbc.optionalText()
    ? { aescbcencryptionsecret: bytes('secrets.aescbcencryptionsecret') }
    : { secretboxencryptionsecret: bytes('secrets.secretboxencryptionsecret') };
  return {
    cluster,
    secrets: { bootstraptoken, ...encryption },
    trustdinfo: { token: field('trustdinfo.token').text(hint) },
    certs: {
      etcd: authority('certs.etcd'),
      k8s: authority('certs.k8s'),
      k8saggregator: authority('certs.k8saggregator'),
      k8sserviceaccount: { key: field('certs.k8sserviceaccount').get('key').key(hint) },
      os: authority('certs.os'),
    },
  };
}
