import { free, group, keepEmpty, list, nullable, replaced, secret, section, since } from './field.js';
import { secretMap, registryAuth } from './machine.js';
import { bool, duration, expression, fileMode, int, name, secretText, text, textMap, texts, url } from './scalars.js';

export const pemPair = section({ cert: secretText, key: secretText });

const target = { destination: keepEmpty(text), options: texts };
const container = group({
  name,
  image: keepEmpty(text),
  entrypoint: secret(texts),
  args: secret(texts),
  workingDir: text,
  runAs: section({ uid: nullable(int), gid: nullable(int) }),
  environment: secret(texts),
  mounts: list(
    group({
      userVolume: section({ name, ...target }),
      tmpfs: section({ size: text, ...target }),
      hostPath: section({ source: keepEmpty(text), ...target }),
    }),
  ),
  security: section({ profile: text, capabilities: section({ add: texts, drop: texts }) }),
  network: section({ mode: text }),
  resources: section({ limits: section({ cpu: text, memory: text }) }),
  dependsOn: section({ paths: texts, networks: texts, time: bool, containers: texts }),
});

const imageRule = replaced(
  group({
    image: text,
    skip: bool,
    deny: bool,
    keyless: section({ issuer: text, subject: text, subjectRegex: text }),
    publicKey: section({ certificate: secretText }),
  }),
);
const configFile = group({ content: keepEmpty(secretText), mountPath: keepEmpty(text) });

export const SYSTEM_KINDS = {
  ContainerConfig: since(14, container),
  CRIBaseRuntimeSpecConfig: since(14, group({ overrides: replaced(free) })),
  CRICustomizationConfig: since(14, group({ name, content: keepEmpty(secretText) })),
  DiscoveryIdentityConfig: since(14, group({ clusterID: keepEmpty(secretText), clusterSecret: keepEmpty(secretText) })),
  DiscoveryServiceConfig: since(14, group({ name, endpoint: keepEmpty(url) })),
  EnvironmentConfig: since(13, group({ variables: keepEmpty(secretMap) })),
  EtcFileConfig: since(14, group({ name, mode: keepEmpty(fileMode), contents: keepEmpty(secretText) })),
  EventSinkConfig: group({ endpoint: keepEmpty(text) }),
  ExtensionServiceConfig: group({
    name,
    configFiles: list(configFile, ({ mountPath }) => mountPath ?? ''),
    environment: secret(texts),
  }),
  ImageCacheConfig: since(14, group({ local: keepEmpty(group({ enabled: bool })) })),
  ImageVerificationConfig: since(13, group({ rules: list(imageRule, ({ image }) => image ?? '') })),
  KernelModuleConfig: since(14, group({ name, parameters: texts })),
  KmsgLogConfig: group({ name, url: keepEmpty(url) }),
  OOMConfig: since(
    12,
    group({
      triggerExpression: expression,
      cgroupRankingExpression: expression,
      strictCgroupClassOrdering: bool,
      sampleInterval: duration,
    }),
  ),
  PCIDriverRebindConfig: since(10, group({ name, targetDriver: keepEmpty(text) })),
  RegistryAuthConfig: since(12, group({ name, ...registryAuth })),
  RegistryMirrorConfig: since(
    12,
    group({ name, endpoints: list(group({ url: keepEmpty(url), overridePath: bool })), skipFallback: bool }),
  ),
  RegistryTLSConfig: since(12, group({ name, clientIdentity: pemPair, ca: secretText, insecureSkipVerify: bool })),
  SecurityProfileConfig: since(14, group({ workloadIsolation: bool })),
  SideroLinkConfig: group({ apiUrl: keepEmpty(secret(url)), uniqueToken: since(10, secretText) }),
  SysctlConfig: since(14, group({ params: keepEmpty(textMap) })),
  SysfsConfig: since(14, group({ params: keepEmpty(textMap) })),
  TrustedRootsConfig: group({ name, certificates: keepEmpty(secretText) }),
  UdevRulesConfig: since(14, group({ rules: secret(texts) })),
  UnattendedInstallConfig: since(
    14,
    group({
      reboot: bool,
      installer: keepEmpty(group({ image: text })),
      provisioning: keepEmpty(group({ diskSelector: group({ match: expression }), wipe: bool })),
    }),
  ),
  WatchdogTimerConfig: group({ device: keepEmpty(text), timeout: duration }),
};
