import { X509Certificate, createHash } from 'node:crypto';
import type { Secret } from '@taloskit/core';
import { formatYaml } from './fields.js';
import { fromBase64, type EncodedPair } from './pem.js';

/** talosctl's secrets.yaml as data. Every `crt` and `key` is the base64 of PEM text. */
export interface BundleData {
  readonly cluster: { readonly id: string; readonly secret: string };
  readonly secrets: {
    readonly bootstraptoken: string;
    /** Only in bundles made for Talos 1.2 or earlier, in place of the next. */
    readonly aescbcencryptionsecret?: string;
    readonly secretboxencryptionsecret?: string;
  };
  readonly trustdinfo: { readonly token: string };
  readonly certs: {
    readonly etcd: EncodedPair;
    readonly k8s: EncodedPair;
    readonly k8saggregator: EncodedPair;
    readonly k8sserviceaccount: { readonly key: string };
    readonly os: EncodedPair;
  };
}

export type SecretsBundle = Secret<BundleData>;

/** The text of a secrets.yaml. */
export function formatSecrets(bundle: SecretsBundle): Secret {
  return formatYaml(bundle.reveal());
}

/** 32 hex characters made from public values alone. Live clusters carry it in labels, so it must never change. */
export function secretsFingerprint(bundle: SecretsBundle): string {
  const { cluster, certs } = bundle.reveal();
  const hash = createHash('sha256').update(`${cluster.id}\n`);
  for (const { crt } of [certs.os, certs.k8s, certs.etcd, certs.k8saggregator]) {
    hash.update(new X509Certificate(fromBase64(crt)).raw);
  }
  return hash.digest('hex').slice(0, 32);
}
