import type { Field } from './fields.js';

/** Each stored Secret names its provider and key. A bundle holds no name, so it is always the one that v1alpha1 implies. */
export const KEY_NAMES = { secretbox: 'key2', aescbc: 'key1' } as const;

/** The one key of a KubeEtcdEncryptionConfig, by provider. Reports any that a bundle would lose or rename. */
export function encryptionKeys(document: Field): Partial<Record<string, Field>> {
  const [first, ...others] = document
    .get('config')
    .get('resources')
    .items()
    .flatMap((rule) => rule.get('providers').items())
    .flatMap((provider) => provider.keys().map((type) => ({ type, settings: provider.get(type) })))
    .flatMap(({ type, settings }) =>
      settings
        .get('keys')
        .items()
        .map((key) => ({ type, key })),
    );
  const hint = 'change that in a copy to import, and restore the document by a control-plane patch';
  for (const { key } of others) key.report(`is a second key, and a bundle holds only one; ${hint}`);
  if (!first) return {};
  const name = first.key.get('name');
  const expected = Object.entries(KEY_NAMES).find(([type]) => type === first.type)?.[1];
  if (expected && name.optionalText() !== expected)
    name.report(
      `is not ${expected}, the name that a bundle's key gets, so stored Secrets would be unreadable; ${hint}`,
    );
  return { [first.type]: first.key.get('secret') };
}
