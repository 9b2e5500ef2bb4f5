// The `cluster` section of the v1alpha1 document, in the order in which Talos writes it.
import {
  free,
  group,
  nonSecretFree,
  indivisible,
  keepEmpty,
  list,
  nullable,
  replaced,
  section,
  since,
} from './field.js';
import { certificate, secretMap, keyPair } from './machine.js';
import { base64, bool, duration, flags, int, name, plainBool, secretText, text, texts, url } from './scalars.js';
import { asText } from './value.js';

export const resourceLimits = { requests: nonSecretFree, limits: nonSecretFree };
const resources = section(resourceLimits);

const staticPod = {
  image: text,
  extraArgs: flags,
  extraVolumes: list(group({ hostPath: keepEmpty(text), mountPath: keepEmpty(text), readonly: plainBool })),
  env: secretMap,
};

const manifestText: typeof secretText = {
  ...secretText,
  read: (scalar) => asText(secretText.read(scalar)).replace(/^[\t\n\v\f\r]+/, ''),
};

export const cluster = section({
  id: secretText,
  secret: secretText,
  controlPlane: keepEmpty(section({ endpoint: keepEmpty(nullable(url)), localAPIServerPort: int })),
  clusterName: text,
  network: section({
    cni: section({
      name: text,
      urls: texts,
      flannel: section({ extraArgs: texts, kubeNetworkPoliciesEnabled: since(13, bool) }),
    }),
    dnsDomain: keepEmpty(text),
    podSubnets: keepEmpty(replaced(texts)),
    serviceSubnets: keepEmpty(replaced(texts)),
  }),
  token: secretText,
  aescbcEncryptionSecret: secretText,
  secretboxEncryptionSecret: secretText,
  ca: keyPair,
  acceptedCAs: list(certificate),
  aggregatorCA: keyPair,
  serviceAccount: indivisible(section({ key: keepEmpty(base64) })),
  apiServer: section({
    ...staticPod,
    certSANs: texts,
    disablePodSecurityPolicy: bool,
    admissionControl: list(section({ name, configuration: keepEmpty(nonSecretFree) }), (plugin) => plugin.name ?? ''),
    auditPolicy: replaced(nonSecretFree),
    resources,
    authorizationConfig: since(9, list(section({ type: keepEmpty(text), name, webhook: free }))),
  }),
  controllerManager: section({ ...staticPod, resources }),
  proxy: section({ disabled: bool, image: text, mode: text, extraArgs: flags }),
  scheduler: section({ ...staticPod, resources, config: free }),
  discovery: section({
    enabled: bool,
    registries: keepEmpty(
      group({
        kubernetes: keepEmpty(group({ disabled: bool })),
        service: keepEmpty(group({ disabled: bool, endpoint: text })),
      }),
    ),
  }),
  etcd: section({
    image: text,
    ca: keepEmpty(keyPair),
    extraArgs: flags,
    subnet: text,
    advertisedSubnets: texts,
    listenSubnets: texts,
  }),
  coreDNS: section({ disabled: bool, image: text }),
  externalCloudProvider: section({ enabled: bool, manifests: texts }),
  extraManifests: texts,
  extraManifestHeaders: secretMap,
  inlineManifests: list(group({ name, contents: keepEmpty(manifestText) })),
  adminKubeconfig: section({ certLifetime: duration }),
  allowSchedulingOnMasters: bool,
  allowSchedulingOnControlPlanes: bool,
});
