import { checkOptions, nearestName, throwProblems, type ClientCredentials } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import type { SecretsBundle } from './bundle.js';
import { issueCertificate, type Validity } from './certificates.js';

const TALOS_ROLES = ['os:admin', 'os:operator', 'os:reader', 'os:etcd:backup'] as const;

type TalosRole = (typeof TALOS_ROLES)[number];

export interface TalosCredentialsOptions extends Validity {
  /** Any of os:admin, os:operator, os:reader and os:etcd:backup. Default: os:admin. */
  readonly roles?: readonly string[];
}

export function talosCredentials(bundle: SecretsBundle, options: TalosCredentialsOptions = {}): ClientCredentials {
  checkOptions('talosCredentials', options, { roles: true, notBefore: true, lifetimeSeconds: true });
  const { roles = ['os:admin'], notBefore, lifetimeSeconds } = options;
  const choices = `use ${TALOS_ROLES.join(', ')}`;
  // Talos ignores a role that it does not know, so a typo would show only as a refusal later.
  const problems = roles
    .filter((role) => !TALOS_ROLES.includes(role as TalosRole))
    .map((role) => {
      const nearest = nearestName(role, TALOS_ROLES) ?? nearestName(`os:${role}`, TALOS_ROLES);
      return `has the unknown role "${role}"; ${nearest ? `did you mean "${nearest}"?` : choices}`;
    });
  if (roles.length === 0) problems.push(`is empty; ${choices}`);
  throwProblems(
    'The certificate',
    problems.map((message) => ({ path: 'roles', message })),
  );
  const subject = { organizations: uniq(roles).sort() };
  return issueCertificate({ ca: bundle.reveal().certs.os, subject, usage: ['client'], notBefore, lifetimeSeconds });
}

/** The cluster administrator's, as Talos itself would issue them. */
export function kubernetesCredentials(bundle: SecretsBundle, options: Validity = {}): ClientCredentials {
  checkOptions('kubernetesCredentials', options, { notBefore: true, lifetimeSeconds: true });
  const { notBefore, lifetimeSeconds } = options;
  const subject = { commonName: 'admin', organizations: ['system:masters'] };
  return issueCertificate({ ca: bundle.reveal().certs.k8s, subject, usage: ['client'], notBefore, lifetimeSeconds });
}
