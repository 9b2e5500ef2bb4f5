import { posix } from 'node:path';
import { live, risky, mayCutOff, restarts, needsReboot, credential } from './change-class.js';
import { comesAndGoes } from './change-class.js';
import { container } from './container-kind.js';
import { diskExpression, oomRanking, oomTrigger } from './expressions.js';
import { group, keepEmpty, list, replaced, required, secret, section, since, where } from './field.js';
import { aCertificate, aLabelKey, aPrivateKey, hostAndPort, key32, looksLikeKey, pemCertificates } from './formats.js';
import { tenSecondsOrMore, timespan, webUrl, withHost, withPort, withScheme, withoutPath } from './formats.js';
import { secretMap, registryAuth, sysctls } from './machine.js';
import { atMostOneOf, forbids, inside, is, mustBe, not, oneOf, refuse, refuseKeys, someOf } from './rule.js';
import { upTo, when, type Condition } from './rule.js';
import { runtimeSpec } from './runtime-spec.js';
import { bool, fileMode, name, optionalName, requiredText, secretText, text, textMap, texts, url } from './scalars.js';
import { asMapping, asText } from './value.js';

const requiredSecret = required(keepEmpty(secretText));
export const requiredUrl = required(keepEmpty(url));
export const pemPair = section({ cert: required(pemCertificates), key: required(where(secretText, looksLikeKey)) });

const clientIdentity = where(
  pemPair,
  upTo(
    13,
    inside('cert', aCertificate),
    inside(
      'key',
      aPrivateKey,
      mustBe('in PKCS #8 up to Talos 1.13; convert it with "openssl pkey"', /^(?!.*BEGIN (RSA|EC) )/s),
    ),
  ),
);

const isUnverified: Condition = (rule) => is('skip', true)(rule) || is('deny', true)(rule);
const imageRule = where(
  replaced(
    group({
      image: required(text),
      skip: bool,
      deny: bool,
      keyless: where(
        section({ issuer: required(text), subject: text, subjectRegex: text }),
        someOf('subject', 'subjectRegex'),
      ),
      publicKey: section({ certificate: required(secretText) }),
    }),
  ),
  when(is('skip', true), refuse('deny', is('deny', true), 'cannot be true beside skip; remove one')),
  when(isUnverified, forbids('beside skip or deny', 'keyless', 'publicKey')),
  when(not(isUnverified), oneOf('keyless', 'publicKey')),
);
const configFile = group({ content: requiredSecret, mountPath: requiredText });

const MANAGED_FILES = /^(resolv\.conf|hosts|machine-id|extensions\.yaml|localtime|os-release|xattr\.conf)$/;
const MANAGED_FOLDERS = /^(apparmor(\.d)?|ca-certificates|cni|cri|iscsi|kubernetes|lvm|nvme|pki|selinux|ssl)(\/|$)/;
const etcPath = where(
  name,
  mustBe(
    'a path below /etc, without "/etc/" or a dot in front',
    (path) => !/^[./]/.test(path) && !posix.normalize(path).startsWith('..'),
  ),
  refuse(
    '',
    (path) => [MANAGED_FILES, MANAGED_FOLDERS].some((managed) => managed.test(asText(path))),
    'is a file that Talos manages; choose another',
  ),
);

const customizationName = where(name, aLabelKey, mustBe('another name, as Talos uses this one', /^(?!customization$)/));
const variables = where(
  secretMap,
  refuseKeys(
    (key) => !/^[a-z_]\w*$/i.test(key),
    'is not a name for a variable; use letters, digits and "_", with no digit first',
  ),
);

const noEmptyKey = refuse('', (params) => '' in asMapping(params), 'has an empty key; remove it');

export const SYSTEM_KINDS = {
  ContainerConfig: restarts(since(14, container)),
  CRIBaseRuntimeSpecConfig: restarts(since(14, group({ overrides: replaced(runtimeSpec) }))),
  CRICustomizationConfig: restarts(since(14, group({ name: customizationName, content: keepEmpty(secretText) }))),
  DiscoveryIdentityConfig: credential(
    since(14, group({ clusterID: requiredSecret, clusterSecret: where(requiredSecret, key32) })),
  ),
  DiscoveryServiceConfig: mayCutOff(
    since(14, group({ name, endpoint: where(requiredUrl, withScheme('https', 'http', 'grpc'), withHost) })),
  ),
  EnvironmentConfig: needsReboot(since(13, group({ variables: keepEmpty(variables) }))),
  EtcFileConfig: risky(since(14, group({ name: etcPath, mode: keepEmpty(fileMode), contents: keepEmpty(secretText) }))),
  EventSinkConfig: live(group({ endpoint: where(requiredText, hostAndPort) })),
  ExtensionServiceConfig: restarts(
    where(
      group({
        name,
        configFiles: list(configFile, ({ mountPath }) => mountPath ?? ''),
        environment: secret(texts),
      }),
      someOf('configFiles', 'environment'),
    ),
  ),
  ImageCacheConfig: risky(since(14, group({ local: keepEmpty(group({ enabled: bool })) }))),
  ImageVerificationConfig: risky(since(13, group({ rules: list(imageRule, ({ image }) => image ?? '') }))),
  KernelModuleConfig: comesAndGoes('risky', needsReboot(since(14, group({ name, parameters: texts })))),
  KmsgLogConfig: live(group({ name, url: where(requiredUrl, withScheme('tcp', 'udp'), withPort, withoutPath) })),
  OOMConfig: risky(
    since(
      12,
      group({
        triggerExpression: oomTrigger,
        cgroupRankingExpression: oomRanking,
        strictCgroupClassOrdering: bool,
        sampleInterval: timespan,
      }),
    ),
  ),
  PCIDriverRebindConfig: mayCutOff(since(10, group({ name: optionalName, targetDriver: keepEmpty(text) }))),
  RegistryAuthConfig: needsReboot(
    since(12, where(group({ name, ...registryAuth }), atMostOneOf('username', 'auth', 'identityToken'))),
  ),
  RegistryMirrorConfig: live(
    since(
      12,
      group({
        name,
        endpoints: list(group({ url: where(requiredUrl, webUrl), overridePath: bool })),
        skipFallback: bool,
      }),
    ),
  ),
  RegistryTLSConfig: live(
    since(12, group({ name, clientIdentity, ca: where(secretText, aCertificate), insecureSkipVerify: bool })),
  ),
  SecurityProfileConfig: needsReboot(since(14, group({ workloadIsolation: bool }))),
  SideroLinkConfig: mayCutOff(
    group({
      apiUrl: secret(where(requiredUrl, withScheme('https', 'grpc'), withoutPath)),
      uniqueToken: since(10, secretText),
    }),
  ),
  SysctlConfig: live(since(14, group({ params: keepEmpty(where(sysctls, noEmptyKey)) }))),
  SysfsConfig: live(
    since(
      14,
      group({
        params: keepEmpty(where(textMap, noEmptyKey)),
      }),
    ),
  ),
  TrustedRootsConfig: needsReboot(group({ name: optionalName, certificates: keepEmpty(secretText) })),
  UdevRulesConfig: risky(since(14, group({ rules: secret(texts) }))),
  UnattendedInstallConfig: live(
    since(
      14,
      group({
        reboot: bool,
        installer: keepEmpty(group({ image: text })),
        provisioning: keepEmpty(group({ diskSelector: group({ match: required(diskExpression) }), wipe: bool })),
      }),
    ),
  ),
  WatchdogTimerConfig: risky(group({ device: requiredText, timeout: tenSecondsOrMore })),
};
