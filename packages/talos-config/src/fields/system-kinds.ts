import { live, risky, mayCutOff, restarts, needsReboot, credential } from './change-class.js';
import { comesAndGoes } from './change-class.js';
import { free, group, keepEmpty, list, nullable, replaced, secret, section, since } from './field.js';
import { secretMap, registryAuth, sysctls } from './machine.js';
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
  ContainerConfig: restarts(since(14, container)),
  CRIBaseRuntimeSpecConfig: restarts(since(14, group({ overrides: replaced(free) }))),
  CRICustomizationConfig: restarts(since(14, group({ name, content: keepEmpty(secretText) }))),
  DiscoveryIdentityConfig: credential(
    since(14, group({ clusterID: keepEmpty(secretText), clusterSecret: keepEmpty(secretText) })),
  ),
  DiscoveryServiceConfig: mayCutOff(since(14, group({ name, endpoint: keepEmpty(url) }))),
  EnvironmentConfig: needsReboot(since(13, group({ variables: keepEmpty(secretMap) }))),
  EtcFileConfig: risky(since(14, group({ name, mode: keepEmpty(fileMode), contents: keepEmpty(secretText) }))),
  EventSinkConfig: live(group({ endpoint: keepEmpty(text) })),
  ExtensionServiceConfig: restarts(
    group({
      name,
      configFiles: list(configFile, ({ mountPath }) => mountPath ?? ''),
      environment: secret(texts),
    }),
  ),
  ImageCacheConfig: risky(since(14, group({ local: keepEmpty(group({ enabled: bool })) }))),
  ImageVerificationConfig: risky(since(13, group({ rules: list(imageRule, ({ image }) => image ?? '') }))),
  KernelModuleConfig: comesAndGoes('risky', needsReboot(since(14, group({ name, parameters: texts })))),
  KmsgLogConfig: live(group({ name, url: keepEmpty(url) })),
  OOMConfig: risky(
    since(
      12,
      group({
        triggerExpression: expression,
        cgroupRankingExpression: expression,
        strictCgroupClassOrdering: bool,
        sampleInterval: duration,
      }),
    ),
  ),
  PCIDriverRebindConfig: mayCutOff(since(10, group({ name, targetDriver: keepEmpty(text) }))),
  RegistryAuthConfig: needsReboot(since(12, group({ name, ...registryAuth }))),
  RegistryMirrorConfig: live(
    since(12, group({ name, endpoints: list(group({ url: keepEmpty(url), overridePath: bool })), skipFallback: bool })),
  ),
  RegistryTLSConfig: live(
    since(12, group({ name, clientIdentity: pemPair, ca: secretText, insecureSkipVerify: bool })),
  ),
  SecurityProfileConfig: needsReboot(since(14, group({ workloadIsolation: bool }))),
  SideroLinkConfig: mayCutOff(group({ apiUrl: keepEmpty(secret(url)), uniqueToken: since(10, secretText) })),
  SysctlConfig: live(since(14, group({ params: keepEmpty(sysctls) }))),
  SysfsConfig: live(since(14, group({ params: keepEmpty(textMap) }))),
  TrustedRootsConfig: needsReboot(group({ name, certificates: keepEmpty(secretText) })),
  UdevRulesConfig: risky(since(14, group({ rules: secret(texts) }))),
  UnattendedInstallConfig: live(
    since(
      14,
      group({
        reboot: bool,
        installer: keepEmpty(group({ image: text })),
        provisioning: keepEmpty(group({ diskSelector: group({ match: expression }), wipe: bool })),
      }),
    ),
  ),
  WatchdogTimerConfig: risky(group({ device: keepEmpty(text), timeout: duration })),
};
