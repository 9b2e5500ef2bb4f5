// Talos 1.14 gives each Kubernetes component a document of its own.
import { resourceLimits } from './cluster.js';
import {
  free,
  group,
  nonSecretFree,
  keepEmpty,
  list,
  nullable,
  replaced,
  secret,
  since,
  type StructField,
} from './field.js';
import { secretMap, talosApiAccess } from './machine.js';
import { bool, flags as extraArgs, int, name, secretText, subnet, text, textMap, texts } from './scalars.js';
import { uint16, uint32, url } from './scalars.js';
import { pemPair } from './system-kinds.js';

const kind = <Fields extends StructField['fields']>(fields: Fields) => since(14, group(fields));

const image = keepEmpty(text);
const resources = group(resourceLimits);
const authority = kind({ issuingCA: pemPair, acceptedCAs: secret(texts) });
const subnets = keepEmpty(replaced(list(subnet)));

export const KUBERNETES_KINDS = {
  KubeAdmissionControlConfig: kind({ name, configuration: keepEmpty(nonSecretFree) }),
  KubeAggregatorCAConfig: authority,
  KubeAPIServerCAConfig: authority,
  KubeAPIServerConfig: kind({
    image,
    extraArgs,
    env: secretMap,
    resources,
    apiPort: nullable(int),
    certExtraSANs: texts,
    startupProbes: bool,
  }),
  KubeAuditPolicyConfig: kind({ configuration: keepEmpty(replaced(nonSecretFree)) }),
  KubeAuthenticationConfig: kind({ configuration: keepEmpty(replaced(free)) }),
  KubeAuthorizerConfig: kind({ name, type: keepEmpty(text), webhook: free }),
  KubeClusterConfig: kind({ clusterName: keepEmpty(text), endpoint: keepEmpty(url) }),
  KubeControllerManagerConfig: kind({ enabled: bool, image, extraArgs, env: secretMap, resources }),
  KubeCoreDNSConfig: kind({ enabled: bool, image: text }),
  KubeCredentialProviderConfig: kind({ configuration: keepEmpty(replaced(secret(free))) }),
  KubeEtcdEncryptionConfig: kind({ config: keepEmpty(secret(free)) }),
  KubeExternalManifestConfig: kind({ name, headers: secretMap, url: keepEmpty(url) }),
  KubeFlannelCNIConfig: kind({
    backendType: keepEmpty(text),
    backendPort: uint16,
    backendMTU: uint32,
    backendExtraConfig: free,
    resources,
    extraArgs: texts,
    kubeNetworkPoliciesEnabled: bool,
  }),
  KubeInlineManifestConfig: kind({ name, manifest: keepEmpty(secretText) }),
  KubeletConfig: kind({
    image,
    config: keepEmpty(nonSecretFree),
    extraArgs,
    clusterDNS: texts,
    defaultRuntimeSeccompProfileEnabled: bool,
  }),
  KubeNetworkConfig: kind({
    dnsDomain: keepEmpty(text),
    podSubnets: subnets,
    serviceSubnets: subnets,
    nodeCIDRMaskSizeIPv4: int,
    nodeCIDRMaskSizeIPv6: int,
  }),
  KubeNodeConfig: kind({
    skipNodeRegistration: bool,
    registerWithFQDN: bool,
    nodeIP: keepEmpty(group({ validSubnets: texts })),
    labels: textMap,
    annotations: secretMap,
    taints: textMap,
  }),
  KubePrismConfig: kind({ port: keepEmpty(int), tlsServerName: text }),
  KubeProxyConfig: kind({ enabled: bool, image: text, mode: text, config: keepEmpty(free), extraArgs, resources }),
  KubeSchedulerConfig: kind({ enabled: bool, image, config: keepEmpty(free), extraArgs, env: secretMap, resources }),
  KubeServiceAccountConfig: kind({
    issuer: keepEmpty(group({ privateKey: keepEmpty(secretText), issuerURL: keepEmpty(url) })),
    accepted: group({ publicKeys: secret(texts), issuers: list(url), audiences: texts }),
  }),
  KubeStaticPodConfig: kind({ name, pod: keepEmpty(replaced(secret(free))) }),
  KubeTalosAPIAccessConfig: kind(talosApiAccess),
};
