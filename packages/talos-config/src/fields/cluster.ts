// The `cluster` section of the v1alpha1 document, in the order in which Talos writes it.
import { live, risky, mayCutOff, restarts, restartsApi, needsReboot } from './change-class.js';
import { fixed, credential, onControlPlanes, withFixedKeys } from './change-class.js';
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

export const apiServerFlags = withFixedKeys(
  flags,
  'service-account-issuer',
  'api-audiences',
  'service-cluster-ip-range',
);
export const controllerManagerFlags = withFixedKeys(flags, 'cluster-cidr', 'service-cluster-ip-range');

const manifestText: typeof secretText = {
  ...secretText,
  read: (scalar) => asText(secretText.read(scalar)).replace(/^[\t\n\v\f\r]+/, ''),
};

export const cluster = section({
  id: credential(secretText),
  secret: credential(secretText),
  controlPlane: keepEmpty(
    section({ endpoint: fixed(keepEmpty(nullable(url))), localAPIServerPort: onControlPlanes(fixed(int)) }),
  ),
  clusterName: fixed(text),
  network: section({
    cni: onControlPlanes(
      restarts(
        section({
          name: text,
          urls: risky(texts),
          flannel: section({ extraArgs: texts, kubeNetworkPoliciesEnabled: since(13, bool) }),
        }),
      ),
    ),
    dnsDomain: fixed(keepEmpty(text)),
    podSubnets: fixed(keepEmpty(replaced(texts))),
    serviceSubnets: fixed(keepEmpty(replaced(texts))),
  }),
  token: credential(secretText),
  aescbcEncryptionSecret: credential(secretText),
  secretboxEncryptionSecret: credential(secretText),
  ca: credential(keyPair),
  acceptedCAs: restartsApi(list(certificate)),
  aggregatorCA: credential(keyPair),
  serviceAccount: credential(indivisible(section({ key: keepEmpty(base64) }))),
  apiServer: onControlPlanes(
    restartsApi(
      section({
        ...staticPod,
        extraArgs: apiServerFlags,
        certSANs: texts,
        disablePodSecurityPolicy: bool,
        admissionControl: list(
          section({ name, configuration: keepEmpty(nonSecretFree) }),
          (plugin) => plugin.name ?? '',
        ),
        auditPolicy: replaced(nonSecretFree),
        resources,
        authorizationConfig: since(9, list(section({ type: keepEmpty(text), name, webhook: free }))),
      }),
    ),
  ),
  controllerManager: onControlPlanes(restarts(section({ ...staticPod, extraArgs: controllerManagerFlags, resources }))),
  proxy: onControlPlanes(restarts(section({ disabled: bool, image: text, mode: text, extraArgs: flags }))),
  // The API server's pod is stamped with the version of the scheduler's settings too.
  scheduler: onControlPlanes(restartsApi(section({ ...staticPod, resources, config: free }))),
  discovery: mayCutOff(
    section({
      enabled: bool,
      registries: keepEmpty(
        group({
          kubernetes: keepEmpty(group({ disabled: bool })),
          service: keepEmpty(group({ disabled: bool, endpoint: text })),
        }),
      ),
    }),
  ),
  etcd: needsReboot(
    section({
      image: text,
      ca: credential(keepEmpty(keyPair)),
      extraArgs: flags,
      subnet: text,
      advertisedSubnets: texts,
      listenSubnets: texts,
    }),
  ),
  coreDNS: onControlPlanes(restarts(section({ disabled: bool, image: text }))),
  externalCloudProvider: restartsApi(section({ enabled: bool, manifests: live(texts) })),
  extraManifests: live(texts),
  extraManifestHeaders: live(secretMap),
  inlineManifests: live(list(group({ name, contents: keepEmpty(manifestText) }))),
  adminKubeconfig: live(section({ certLifetime: duration })),
  allowSchedulingOnMasters: onControlPlanes(restarts(bool)),
  allowSchedulingOnControlPlanes: onControlPlanes(restarts(bool)),
});
