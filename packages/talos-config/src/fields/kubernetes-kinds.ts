// Talos 1.14 gives each Kubernetes component a document of its own.
import { live, risky, restarts, restartsApi, fixed, credential } from './change-class.js';
import { apiServerFlags, authorizerType, controllerManagerFlags, resourceLimits, resourceNames } from './cluster.js';
import { free, group, nonSecretFree, keepEmpty, list, nullable, replaced, required, secret, since } from './field.js';
import { where, type StructField } from './field.js';
import { aCertificate, aPrivateKey, aRole, aSubdomain, anEndpoint, annotations, labels } from './formats.js';
import { pemCertificates, subnetFilter, webUrl, withoutHostBits } from './formats.js';
import { kubeletFlags, kubeletSettings, secretMap, taints, talosApiAccess } from './machine.js';
import { among, between, controlPlaneOnly, eachItem, hasEntries, inside, is, mustBe, needs, not } from './rule.js';
import { refuse, refuseKeys, when, type Rule } from './rule.js';
import { bool, flags as extraArgs, int, name, requiredText, secretText, subnet, text, texts } from './scalars.js';
import { uint16, uint32, url } from './scalars.js';
import { pemPair, requiredUrl } from './system-kinds.js';
import { asList, asText, valueAt } from './value.js';

type Fields = StructField['fields'];

const kind = <F extends Fields>(fields: F, ...rules: Rule[]) => since(14, where(group(fields), ...rules));
const controlPlaneKind = <F extends Fields>(fields: F, ...rules: Rule[]) => kind(fields, controlPlaneOnly, ...rules);

const image = keepEmpty(text);
const resources = group(resourceLimits);
const objectName = where(name, aSubdomain);
const issuingCA = credential(where(pemPair, inside('cert', aCertificate), inside('key', aPrivateKey)));
const acceptedCAs = secret(list(pemCertificates));

const sized = inside('resources', resourceNames);
const ifEnabled = (...rules: Rule[]) =>
  when(not(is('enabled', false)), needs('image', 'while it is enabled'), sized, ...rules);

const movedFlags = refuseKeys(
  (flag) => /^(anonymous-auth|oidc-|authentication-config|authorization-(config|mode|webhook-))/.test(flag),
  'is not a flag in this document; use KubeAuthenticationConfig or KubeAuthorizerConfig',
);

const hostBits = (cidr: string) => (cidr.includes(':') ? 128 : 32) - Number(cidr.split('/')[1]);

const subnets = where(
  required(keepEmpty(replaced(list(subnet)))),
  eachItem(
    withoutHostBits,
    mustBe('a subnet of 16 addresses or more', (cidr) => hostBits(cidr) >= 4),
  ),
  refuse(
    '',
    (items) => new Set(asList(items).map((item) => asText(item).includes(':'))).size < asList(items).length,
    'has two subnets of one family; keep at most one for IPv4 and one for IPv6',
  ),
);

/** Each node takes a part of the pod subnet. */
const podSubnetsDivide: Rule = (network, reader) => {
  const divides = mustBe("as wide as a node's part of it (nodeCIDRMaskSize), and at most 16 bits wider", (cidr) => {
    const [key, usual] = cidr.includes(':') ? ['nodeCIDRMaskSizeIPv6', 64] : ['nodeCIDRMaskSizeIPv4', 24];
    const nodeBits = Number(valueAt(network, key) ?? usual) - Number(cidr.split('/')[1]);
    return nodeBits >= 0 && nodeBits <= 16;
  });
  return inside('podSubnets', eachItem(divides))(network, reader);
};

const networkRules = [
  podSubnetsDivide,
  inside('serviceSubnets', eachItem(mustBe('at most a /12, or a /108 for IPv6', (cidr) => hostBits(cidr) <= 20))),
  refuse(
    'serviceSubnets',
    (network) => asList(valueAt(network, 'podSubnets')).length !== asList(valueAt(network, 'serviceSubnets')).length,
    'must have as many subnets as podSubnets; give both the same families',
  ),
];

export const KUBERNETES_KINDS = {
  KubeAdmissionControlConfig: restartsApi(controlPlaneKind({ name, configuration: keepEmpty(nonSecretFree) })),
  KubeAggregatorCAConfig: restartsApi(controlPlaneKind({ issuingCA: required(issuingCA), acceptedCAs })),
  KubeAPIServerCAConfig: restartsApi(kind({ issuingCA, acceptedCAs })),
  KubeAPIServerConfig: restartsApi(
    controlPlaneKind(
      {
        image: requiredText,
        extraArgs: where(apiServerFlags, movedFlags),
        env: secretMap,
        resources,
        apiPort: fixed(nullable(int)),
        certExtraSANs: texts,
        startupProbes: bool,
      },
      sized,
    ),
  ),
  KubeAuditPolicyConfig: restartsApi(controlPlaneKind({ configuration: keepEmpty(replaced(nonSecretFree)) })),
  KubeAuthenticationConfig: restartsApi(controlPlaneKind({ configuration: keepEmpty(replaced(free)) })),
  KubeAuthorizerConfig: restartsApi(
    controlPlaneKind(
      { name, type: authorizerType, webhook: free },
      when(
        is('type', 'Webhook'),
        refuse(
          'webhook',
          (authorizer) => !hasEntries(valueAt(authorizer, 'webhook')),
          'is needed for the type Webhook; set it',
        ),
      ),
    ),
  ),
  KubeClusterConfig: fixed(kind({ clusterName: requiredText, endpoint: where(requiredUrl, anEndpoint) })),
  KubeControllerManagerConfig: restarts(
    controlPlaneKind(
      { enabled: bool, image, extraArgs: controllerManagerFlags, env: secretMap, resources },
      ifEnabled(),
    ),
  ),
  KubeCoreDNSConfig: restarts(controlPlaneKind({ enabled: bool, image: text })),
  KubeCredentialProviderConfig: restarts(kind({ configuration: keepEmpty(replaced(secret(free))) })),
  KubeEtcdEncryptionConfig: credential(controlPlaneKind({ config: required(keepEmpty(secret(free))) })),
  KubeExternalManifestConfig: live(kind({ name: objectName, headers: secretMap, url: where(requiredUrl, webUrl) })),
  KubeFlannelCNIConfig: restarts(
    controlPlaneKind(
      {
        backendType: requiredText,
        backendPort: uint16,
        backendMTU: uint32,
        backendExtraConfig: free,
        resources,
        extraArgs: texts,
        kubeNetworkPoliciesEnabled: bool,
      },
      sized,
    ),
  ),
  KubeInlineManifestConfig: live(kind({ name: objectName, manifest: keepEmpty(secretText) })),
  KubeletConfig: restarts(
    kind({
      image: requiredText,
      config: keepEmpty(kubeletSettings),
      extraArgs: kubeletFlags,
      clusterDNS: texts,
      defaultRuntimeSeccompProfileEnabled: bool,
    }),
  ),
  KubeNetworkConfig: fixed(
    kind(
      {
        dnsDomain: keepEmpty(text),
        podSubnets: subnets,
        serviceSubnets: subnets,
        nodeCIDRMaskSizeIPv4: where(int, between(1, 32)),
        nodeCIDRMaskSizeIPv6: where(int, between(1, 128)),
      },
      ...networkRules,
    ),
  ),
  KubeNodeConfig: restarts(
    kind({
      skipNodeRegistration: restartsApi(bool),
      registerWithFQDN: bool,
      nodeIP: keepEmpty(group({ validSubnets: list(subnetFilter) })),
      labels: live(labels),
      annotations: live(annotations),
      taints,
    }),
  ),
  KubePrismConfig: restarts(kind({ port: required(keepEmpty(where(int, between(1, 65_535)))), tlsServerName: text })),
  KubeProxyConfig: restarts(
    controlPlaneKind(
      { enabled: bool, image: text, mode: text, config: keepEmpty(free), extraArgs, resources },
      ifEnabled(inside('mode', among('nftables', 'iptables', 'ipvs'))),
    ),
  ),
  KubeSchedulerConfig: restartsApi(
    controlPlaneKind(
      { enabled: bool, image, config: keepEmpty(free), extraArgs, env: secretMap, resources },
      ifEnabled(),
    ),
  ),
  KubeServiceAccountConfig: restartsApi(
    controlPlaneKind({
      issuer: credential(
        keepEmpty(
          group({ privateKey: required(keepEmpty(where(secretText, aPrivateKey))), issuerURL: fixed(requiredUrl) }),
        ),
      ),
      accepted: group({ publicKeys: secret(texts), issuers: list(url), audiences: texts }),
    }),
  ),
  KubeStaticPodConfig: restarts(kind({ name: objectName, pod: required(keepEmpty(replaced(secret(free)))) })),
  KubeTalosAPIAccessConfig: risky(controlPlaneKind(talosApiAccess, inside('allowedRoles', eachItem(aRole)))),
};
