import { nameProblems, throwProblems } from '@taloskit/core';
import { stringify } from 'yaml';

export interface StarterOptions {
  /** Default: "demo". */
  readonly name?: string;
  /** Default: "hcloud". */
  readonly provider?: 'hcloud' | 'aws' | 'both';
  /** Where `clusterSchema()` is saved, relative to the file. Default: "cluster.schema.json". */
  readonly schemaPath?: string;
}

const HETZNER = `  nuremberg:
    id: 1 # 1 to 24; fixes the region's addresses for good
    provider: hcloud # needs HCLOUD_TOKEN
    location: nbg1
    zones:
      1: # each zone is a private network with a NAT router and a load balancer
        controlPlanes: { type: cpx22, count: 3 }
        workers:
          general: { type: cpx32, count: 1 }
        # loadBalancer: { services: [{ port: 80 }, { port: 443 }] }
`;

const aws = (withControlPlanes: boolean) => `  frankfurt:
    id: 2 # 1 to 24; fixes the region's addresses for good
    provider: aws # uses the AWS SDK's usual credentials
    location: eu-central-1
    zones:
      1: # each zone is a VPC with a NAT router
${withControlPlanes ? '        controlPlanes: { type: t3.medium, count: 3 }\n        # allowedSources: [203.0.113.0/24] # who may reach the APIs\n' : ''}\
        workers:
          general: { type: t3.large, count: 1 }
`;

/** A commented, valid cluster file. */
export function starterFile({
  name = 'demo',
  provider = 'hcloud',
  schemaPath = 'cluster.schema.json',
}: StarterOptions = {}): string {
  throwProblems('The new cluster', nameProblems('name', name));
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
${provider === 'aws' ? '' : HETZNER}${provider === 'hcloud' ? '' : aws(provider === 'aws')}`;
}
