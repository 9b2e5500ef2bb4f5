import { generateKeyPairSync } from 'node:crypto';
import { ownerLabels, type Wanted } from '@taloskit/cloud-kit';
import { Secret, type CallOptions } from '@taloskit/core';
import { liveOf, type LiveOf } from './inventory.js';
import type { Project } from './project.js';
import { KIND_WORDS } from './wire.js';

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

export async function listKeys(project: Project, options: CallOptions): Promise<LiveOf<'ssh_keys'>[]> {
  return (await project.owned('ssh_keys', options)).map((key) => liveOf('ssh_keys', key));
}

/** Hetzner e-mails a root password for every server made without a key. Nobody holds this key's private half. */
export function placeholderKey(project: Project, keys: readonly LiveOf<'ssh_keys'>[]): Wanted<LiveOf<'ssh_keys'>> {
  const { cluster } = project;
  const identity = { name: `${cluster}-no-login`, labels: ownerLabels({ cluster, role: 'ssh-key' }) };
  return {
    kind: KIND_WORDS.ssh_keys,
    name: identity.name,
    summary: 'stops root password e-mails',
    live: keys.find(({ role }) => role === 'ssh-key'),
    create: (options) => project.create('ssh_keys', { ...identity, public_key: generateSshKey().publicKey }, options),
  };
}
