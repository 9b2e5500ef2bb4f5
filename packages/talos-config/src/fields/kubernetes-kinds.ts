// Talos 1.14 gives each Kubernetes component a document of its own.
import { live, risky, restarts, restartsApi, fixed, credential } from './change-class.js';
import { apiServerFlags, controllerManagerFlags, resourceLimits } from './cluster.js';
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
import { kubeletFlags, secretMap, taints, talosApiAccess } from './machine.js';
import { bool, flags as extraArgs, int, name, secretText, subnet, text, textMap, texts } from './scalars.js';
import { uint16, uint32, url } from './scalars.js';
import { pemPair } from './system-kinds.js';

const kind = <Fields extends StructField['fields']>(fields: Fields) => since(14, group(fields));

const image = keepEmpty(text);
const resources = group(resourceLimits);
const authority = kind({ issuingCA: credential(pemPair), acceptedCAs: secret(texts) });
const subnets = keepEmpty(replaced(list(subnet)));

export const KUBERNETES_KINDS = {
  KubeAdmissionControlConfig: restartsApi(kind({ name, configuration: keepEmpty(nonSecretFree) })),
  KubeAggregatorCAConfig: restartsApi(authority),
  KubeAPIServerCAConfig: restartsApi(authority),
  KubeAPIServerConfig: restartsApi(
    kind({
      image,
      extraArgs: apiServerFlags,
      env: secretMap,
      resources,
      apiPort: fixed(nullable(int)),
      certExtraSANs: texts,
      startupProbes: bool,
    }),
  ),
  KubeAuditPolicyConfig: restartsApi(kind({ configuration: keepEmpty(replaced(nonSecretFree)) })),
  KubeAuthenticationConfig: restartsApi(kind({ configuration: keepEmpty(replaced(free)) })),
  KubeAuthorizerConfig: restartsApi(kind({ name, type: keepEmpty(text), webhook: free })),
  KubeClusterConfig: fixed(kind({ clusterName: keepEmpty(text), endpoint: keepEmpty(url) })),
  KubeControllerManagerConfig: restarts(
    kind({ enabled: bool, image, extraArgs: controllerManagerFlags, env: secretMap, resources }),
  ),
  KubeCoreDNSConfig: restarts(kind({ enabled: bool, image: text })),
  KubeCredentialProviderConfig: restarts(kind({ configuration: keepEmpty(replaced(secret(free))) })),
  KubeEtcdEncryptionConfig: credential(kind({ config: keepEmpty(secret(free)) })),
  KubeExternalManifestConfig: live(kind({ name, headers: secretMap, url: keepEmpty(url) })),
  KubeFlannelCNIConfig: restarts(
    kind({
      backendType: keepEmpty(text),
      backendPort: uint16,
      backendMTU: uint32,
      backendExtraConfig: free,
      resources,
      extraArgs: texts,
      kubeNetworkPoliciesEnabled: bool,
    }),
  ),
  KubeInlineManifestConfig: live(kind({ name, manifest: keepEmpty(secretText) })),
  KubeletConfig: restarts(
    kind({
      image,
      config: keepEmpty(nonSecretFree),
      extraArgs: kubeletFlags,
      clusterDNS: texts,
      defaultRuntimeSeccompProfileEnabled: bool,
    }),
  ),
  KubeNetworkConfig: fixed(
    kind({
      dnsDomain: keepEmpty(text),
      podSubnets: subnets,
      serviceSubnets: subnets,
      nodeCIDRMaskSizeIPv4: int,
      nodeCIDRMaskSizeIPv6: int,
    }),
  ),
  KubeNodeConfig: restarts(
    kind({
      skipNodeRegistration: restartsApi(bool),
      registerWithFQDN: bool,
      nodeIP: keepEmpty(group({ validSubnets: texts })),
      labels: live(textMap),
      annotations: live(textMap),
      taints,
    }),
  ),
  KubePrismConfig: restarts(kind({ port: keepEmpty(int), tlsServerName: text })),
  KubeProxyConfig: restarts(
    kind({ enabled: bool, image: text, mode: text, config: keepEmpty(free), extraArgs, resources }),
  ),
  KubeSchedulerConfig: restartsApi(
    kind({ enabled: bool, image, config: keepEmpty(free), extraArgs, env: secretMap, resources }),
  ),
  KubeServiceAccountConfig: restartsApi(
    kind({
      issuer: credential(keepEmpty(group({ privateKey: keepEmpty(secretText), issuerURL: keepEmpty(url) }))),
      accepted: group({ publicKeys: secret(texts), issuers: list(url), audiences: texts }),
    }),
  ),
  KubeStaticPodConfig: restarts(kind({ name, pod: keepEmpty(replaced(secret(free))) })),
  KubeTalosAPIAccessConfig: risky(kind(talosApiAccess)),
};
