// Talos accepts any text as an inline manifest, and then only logs that it cannot read it.
import { MEBIBYTE, TaloskitError, readYaml } from '@taloskit/core';
import { isMap } from 'yaml';
import { documentsOfKind, setting } from '../documents/config.js';
import { printableName } from '../documents/decoder.js';
import { asList, asMapping, asText, weakMemoize, type Mapping } from '../fields/value.js';
import { findingIf, type Check } from './finding.js';

const AS_KUBERNETES_READS = { maxBytes: 16 * MEBIBYTE, maxTokens: 2_000_000, lastKeyWins: true };

const faultOf = weakMemoize((manifest: Mapping, key: string): string | undefined => {
  const subject = `of "${printableName(asText(manifest.name))}"`;
  try {
    const input = readYaml(asText(manifest[key]), AS_KUBERNETES_READS);
    const odd = input.roots().find((root) => !isMap(root) || (root.items.length > 0 && !root.has('kind')));
    return (
      odd &&
      `${subject} has something at its line ${input.placeOf(odd).line} that is no Kubernetes object; give it a kind`
    );
  } catch (error) {
    if (!(error instanceof TaloskitError)) throw error;
    const [problem] = error.problems;
    return `${subject} cannot be read: its line ${problem?.line ?? 1} ${problem?.message ?? 'is too large; split it'}`;
  }
});

export const inlineManifests: Check = (config) =>
  [
    ...asList(setting(config, 'cluster.inlineManifests')).map((item, index) => ({
      id: `cluster.inlineManifests[${index}]`,
      body: asMapping(item),
      key: 'contents',
    })),
    ...documentsOfKind(config, 'KubeInlineManifestConfig').map((document) => ({ ...document, key: 'manifest' })),
  ].flatMap(({ id, body, key }) => {
    const fault = faultOf(body, key);
    return findingIf(fault, `${id}.${key}`, fault ?? '');
  });
