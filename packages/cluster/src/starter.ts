import { checkOptions, nameProblems, throwProblems } from '@taloskit/core';
import { stringify } from 'yaml';
import { PROVIDERS } from './providers.js';

export interface StarterOptions {
  /** Default: "demo". */
  readonly name?: string;
  /** A provider's id, or "both" for the first two. Default: the first. */
  readonly provider?: string;
  /** Where `clusterSchema()` is saved, relative to the file. Default: "cluster.schema.json". */
  readonly schemaPath?: string;
}

/** A commented, valid cluster file. */
export function starterFile(options: StarterOptions = {}): string {
  checkOptions('starterFile', options, { name: true, provider: true, schemaPath: true });
  const { name = 'demo', provider = PROVIDERS[0].id, schemaPath = 'cluster.schema.json' } = options;
  const chosen = provider === 'both' ? PROVIDERS.slice(0, 2) : PROVIDERS.filter(({ id }) => id === provider);
  const message = `is ${JSON.stringify(provider)}; use one of ${PROVIDERS.map(({ id }) => id).join(', ')}, both`;
  throwProblems('The new cluster', [
    ...nameProblems('name', name),
    ...(chosen.length > 0 ? [] : [{ path: 'provider', message }]),
  ]);
  return `# yaml-language-server: $schema=${encodeURI(schemaPath)}
name: ${stringify(name).trim()} # names every resource, and cannot be changed

talos:
  version: v1.13.9
  # extensions: [siderolabs/iscsi-tools]
kubernetes:
  version: v1.36.3

# A DNS name over all zones' load balancers. It can be set only at creation.
# endpoint: kube.example.com

# The CA keys go to .taloskit/${name}/secrets.yaml, which git ignores. A team needs a shared store:
# secrets: { store: vault, path: clusters/${name} }

# Talos config patches, as files or inline. Pools and single nodes take \`patches\` too.
# patches:
#   all:
#     - machine: { sysctls: { vm.max_map_count: '262144' } }

# Kubernetes objects to keep applied, such as the output of \`helm template\`.
# manifests: [manifests/ingress.yaml]

regions:
${chosen.map(({ starter }, index) => starter(index === 0)).join('')}`;
}
