// Talos 1.14 gives each Kubernetes component a document of its own.
import { resourceLimits } from './cluster.js';
import { free, group, harmlessFree, kept, list, nullable, replaced, secret, since, type StructField } from './field.js';
import { secretMap, talosApiAccess } from './machine.js';
import { bool, flags as extraArgs, int, name, secretText, subnet, text, textMap, texts } from './scalars.js';
import { uint16, uint32, url } from './scalars.js';
import { pemPair } from './system-kinds.js';

const kind = <Fields extends StructField['fields']>(fields: Fields) => since(14, group(fields));

const image = kept(text);
const resources = group(resourceLimits);
const authority = kind({ issuingCA: pemPair, acceptedCAs: secret(texts) });
const subnets = kept(replaced(list(subnet)));

export const KUBERNETES_KINDS = {
  KubeAdmissionControlConfig: kind({ name, configuration: kept(harmlessFree) }),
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
  KubeAuditPolicyConfig: kind({ configuration: kept(replaced(harmlessFree)) }),
  KubeAuthenticationConfig: kind({ configuration: kept(replaced(free)) }),
  KubeAuthorizerConfig: kind({ name, type: kept(text), webhook: free }),
  KubeClusterConfig: kind({ clusterName: kept(text), endpoint: kept(url) }),
  KubeControllerManagerConfig: kind({ enabled: bool, image, extraArgs, env: secretMap, resources }),
  KubeCoreDNSConfig: kind({ enabled: bool, image: text }),
  KubeCredentialProviderConfig: kind({ configuration: kept(replaced(secret(free))) }),
  KubeEtcdEncryptionConfig: kind({ config: kept(secret(free)) }),
  KubeExternalManifestConfig: kind({ name, headers: secretMap, url: kept(url) }),
  KubeFlannelCNIConfig: kind({
    backendType: kept(text),
    backendPort: uint16,
    backendMTU: uint32,
    backendExtraConfig: free,
    resources,
    extraArgs: texts,
    kubeNetworkPoliciesEnabled: bool,
  }),
  KubeInlineManifestConfig: kind({ name, manifest: kept(secretText) }),
  KubeletConfig: kind({
    image,
    config: kept(harmlessFree),
    extraArgs,
    clusterDNS: texts,
    defaultRuntimeSeccompProfileEnabled: bool,
  }),
  KubeNetworkConfig: kind({
    dnsDomain: kept(text),
    podSubnets: subnets,
    serviceSubnets: subnets,
    nodeCIDRMaskSizeIPv4: int,
    nodeCIDRMaskSizeIPv6: int,
  }),
  KubeNodeConfig: kind({
    skipNodeRegistration: bool,
    registerWithFQDN: bool,
    nodeIP: kept(group({ validSubnets: texts })),
    labels: textMap,
    annotations: secretMap,
    taints: textMap,
  }),
  KubePrismConfig: kind({ port: kept(int), tlsServerName: text }),
  KubeProxyConfig: kind({ enabled: bool, image: text, mode: text, config: kept(free), extraArgs, resources }),
  KubeSchedulerConfig: kind({ enabled: bool, image, config: kept(free), extraArgs, env: secretMap, resources }),
  KubeServiceAccountConfig: kind({
    issuer: kept(group({ privateKey: kept(secretText), issuerURL: kept(url) })),
    accepted: group({ publicKeys: secret(texts), issuers: list(url), audiences: texts }),
  }),
  KubeStaticPodConfig: kind({ name, pod: kept(replaced(secret(free))) }),
  KubeTalosAPIAccessConfig: kind(talosApiAccess),
};
