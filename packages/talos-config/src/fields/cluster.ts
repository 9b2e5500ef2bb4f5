// The `cluster` section of the v1alpha1 document, in the order in which Talos writes it.
import { live, risky, mayCutOff, restarts, restartsApi, needsReboot } from './change-class.js';
import { fixed, credential, onControlPlanes, withFixedKeys } from './change-class.js';
import { free, group, nonSecretFree, indivisible, keepEmpty, list, nullable, replaced, required } from './field.js';
import { section, since, where } from './field.js';
import { aSubnet, anEndpoint, subnetFilter, withoutPath } from './formats.js';
import { certificate, secretMap, keyOnControlPlanes, keyPair } from './machine.js';
import { among, atMostOneOf, controlPlaneOnly, distinct, eachItem, forbids, has, inside, is } from './rule.js';
import { mustBe, needs, not, refuseKeys, unlessWorker, upTo, when, type Rule } from './rule.js';
import { base64, bool, duration, flags, int, name, optionalName, plainBool, requiredText } from './scalars.js';
import { secretText, text, texts, url } from './scalars.js';
import { urlParts } from './url.js';
import { asText } from './value.js';

export const resourceLimits = { requests: nonSecretFree, limits: nonSecretFree };
const cpuAndMemory = refuseKeys((key) => !['cpu', 'memory'].includes(key), 'is not supported; set only cpu and memory');
export const resourceNames: Rule = (value, reader) =>
  Object.keys(resourceLimits).flatMap((key) => inside(key, cpuAndMemory)(value, reader));
const resources = where(section(resourceLimits), resourceNames);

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

export const authorizerType = where(requiredText, among('Node', 'RBAC', 'Webhook'));
const authorizerFlags = refuseKeys(
  (flag) => /^authorization-(mode$|webhook-)/.test(flag),
  'cannot be used with authorizationConfig; remove one of them',
);

const cniRules = unlessWorker(
  needs('name', 'as flannel, custom or none'),
  inside('name', mustBe('flannel, custom or none', /^(flannel|custom|none)$/)),
  inside('urls', eachItem(anEndpoint)),
  when(not(is('name', 'custom')), forbids('unless the name is custom', 'urls')),
  when(
    not(is('name', 'flannel')),
    forbids('unless the name is flannel', 'flannel.extraArgs'),
    when(
      is('flannel.kubeNetworkPoliciesEnabled', true),
      forbids('unless the name is flannel', 'flannel.kubeNetworkPoliciesEnabled'),
    ),
  ),
);

const dnsDomain = where(text, mustBe('a DNS name such as cluster.local', /^\w[\w-]{0,62}(\.\w[\w-]{0,62})*[._]?$/));
const subnets = fixed(keepEmpty(replaced(list(where(text, aSubnet)))));

const discoveryEndpoint = inside(
  'registries.service.endpoint',
  mustBe('a URL such as https://discovery.example.com', (source) => urlParts(source)?.scheme),
  withoutPath,
);
const discoveryRules = when(is('enabled', true), when(not(is('registries.service.disabled', true)), discoveryEndpoint));

export const cluster = where(
  section({
    id: credential(secretText),
    secret: credential(secretText),
    controlPlane: keepEmpty(
      section({
        endpoint: fixed(required(keepEmpty(nullable(where(url, anEndpoint))))),
        localAPIServerPort: onControlPlanes(fixed(int)),
      }),
    ),
    clusterName: fixed(text),
    network: section({
      cni: onControlPlanes(
        restarts(
          where(
            section({
              name: text,
              urls: risky(texts),
              flannel: section({ extraArgs: texts, kubeNetworkPoliciesEnabled: since(13, bool) }),
            }),
            cniRules,
          ),
        ),
      ),
      dnsDomain: fixed(keepEmpty(dnsDomain)),
      podSubnets: subnets,
      serviceSubnets: subnets,
    }),
    token: credential(secretText),
    aescbcEncryptionSecret: credential(secretText),
    secretboxEncryptionSecret: credential(secretText),
    ca: credential(where(keyPair, keyOnControlPlanes)),
    acceptedCAs: restartsApi(list(certificate)),
    aggregatorCA: credential(keyPair),
    serviceAccount: credential(indivisible(section({ key: keepEmpty(base64) }))),
    apiServer: onControlPlanes(
      restartsApi(
        where(
          section({
            ...staticPod,
            extraArgs: apiServerFlags,
            certSANs: texts,
            disablePodSecurityPolicy: bool,
            admissionControl: list(
              section({ name: optionalName, configuration: keepEmpty(nonSecretFree) }),
              (plugin) => plugin.name ?? '',
            ),
            auditPolicy: replaced(nonSecretFree),
            resources,
            authorizationConfig: since(9, list(section({ type: authorizerType, name, webhook: free }))),
          }),
          when(has('authorizationConfig'), inside('extraArgs', authorizerFlags)),
        ),
      ),
    ),
    controllerManager: onControlPlanes(
      restarts(section({ ...staticPod, extraArgs: controllerManagerFlags, resources })),
    ),
    proxy: onControlPlanes(restarts(section({ disabled: bool, image: text, mode: text, extraArgs: flags }))),
    // The API server's pod is stamped with the version of the scheduler's settings too.
    scheduler: onControlPlanes(restartsApi(section({ ...staticPod, resources, config: free }))),
    discovery: mayCutOff(
      where(
        section({
          enabled: bool,
          registries: keepEmpty(
            group({
              kubernetes: keepEmpty(group({ disabled: bool })),
              service: keepEmpty(group({ disabled: bool, endpoint: text })),
            }),
          ),
        }),
        discoveryRules,
      ),
    ),
    etcd: needsReboot(
      where(
        section({
          image: text,
          ca: credential(keepEmpty(keyPair)),
          extraArgs: flags,
          subnet: subnetFilter,
          advertisedSubnets: list(subnetFilter),
          listenSubnets: list(subnetFilter),
        }),
        controlPlaneOnly,
        unlessWorker(needs('ca', 'to run etcd')),
        atMostOneOf('advertisedSubnets', 'subnet'),
      ),
    ),
    coreDNS: onControlPlanes(restarts(section({ disabled: bool, image: text }))),
    externalCloudProvider: restartsApi(
      where(
        section({ enabled: bool, manifests: live(list(where(text, anEndpoint))) }),
        when(not(is('enabled', true)), forbids('unless enabled is true', 'manifests')),
      ),
    ),
    extraManifests: live(texts),
    extraManifestHeaders: live(secretMap),
    inlineManifests: live(
      where(
        list(group({ name: where(name, mustBe('more than spaces', /\S/)), contents: keepEmpty(manifestText) })),
        distinct('name', 'name'),
      ),
    ),
    adminKubeconfig: live(section({ certLifetime: duration })),
    allowSchedulingOnMasters: onControlPlanes(restarts(bool)),
    allowSchedulingOnControlPlanes: onControlPlanes(restarts(bool)),
  }),
  upTo(13, needs('controlPlane', 'for its endpoint')),
);
