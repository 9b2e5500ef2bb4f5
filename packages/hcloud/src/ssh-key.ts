import { generateKeyPairSync } from 'node:crypto';
import { Secret, ownerLabels } from '@taloskit/core';
import { roleOf } from './live.js';
import type { Project } from './project.js';
import { provision, type Provision } from './steps.js';
import type { Resource } from './wire.js';

const KEY_TYPE = 'ecdsa-sha2-nistp256';

/** The public key in OpenSSH's form, and the private key as PEM. */
export function generateSshKey(): { publicKey: string; privateKey: Secret } {
  const { publicKey, privateKey } = generateKeyPairSync('ec', {
    namedCurve: 'P-256',
    publicKeyEncoding: { type: 'spki', format: 'der' },
    privateKeyEncoding: { type: 'sec1', format: 'pem' },
  });
  const point = publicKey.subarray(-65);
  const fields = [Buffer.from(KEY_TYPE), Buffer.from('nistp256'), point];
  const blob = Buffer.concat(fields.flatMap((field) => [Buffer.of(0, 0, 0, field.length), field]));
  return { publicKey: `${KEY_TYPE} ${blob.toString('base64')}`, privateKey: new Secret(privateKey) };
}

/** Hetzner e-mails a root password for every server made without a key. Nobody holds this key's private half. */
export function placeholderKey(project: Project, keys: readonly Resource[]): Provision<Resource> {
  const { cluster } = project;
  return provision(project, 'ssh_keys', {
    desired: { name: `${cluster}-no-login`, labels: ownerLabels({ cluster, role: 'ssh-key' }) },
    live: keys.find((key) => roleOf(key) === 'ssh-key'),
    summary: 'stops root password e-mails',
    body: () => ({ public_key: generateSshKey().publicKey }),
    fixes: () => [],
  });
}
