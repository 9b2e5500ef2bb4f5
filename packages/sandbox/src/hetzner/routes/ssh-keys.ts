import { createHash } from 'node:crypto';
import * as z from 'zod';
import { invalid, parse, refuse } from '../errors.js';
import type { Project } from '../project.js';
import { sshKeyView } from '../views.js';
import { collectionRoutes, named, type Routes } from './collection.js';

const creation = z.object({ ...named, public_key: z.string().trim() });

function fingerprintOf(publicKey: string): string {
  const [, type = '', encoded = ''] = /^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+) ([\w+/=]+)/.exec(publicKey) ?? [];
  const key = Buffer.from(encoded, 'base64');
  if (!type || key.toString('latin1', 4, 4 + type.length) !== type) invalid('public_key', 'is not an OpenSSH key');
  return createHash('md5')
    .update(key)
    .digest('hex')
    .replace(/..(?!$)/g, '$&:');
}

export function sshKeyRoutes(project: Project): Routes {
  const { sshKeys } = project;
  return {
    ...collectionRoutes(project, { table: sshKeys, view: sshKeyView, filters: ['fingerprint'] }),
    'POST /ssh_keys'({ body }) {
      const { name, labels, public_key: publicKey } = parse(creation, body);
      const fingerprint = fingerprintOf(publicKey);
      if (sshKeys.all().some((key) => key.fingerprint === fingerprint)) {
        refuse('uniqueness_error', 'SSH key with the same fingerprint exists', { fields: [{ name: 'public_key' }] });
      }
      return { ssh_key: sshKeyView(sshKeys.add({ name, labels, publicKey, fingerprint })) };
    },
    'DELETE /ssh_keys/{id}'({ id }) {
      sshKeys.remove(sshKeys.get(id));
      return undefined;
    },
  };
}
