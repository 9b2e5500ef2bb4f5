export { change, describeChange, type Change, type FieldChange, type Impact } from './changes.js';
export { MAX_NODES, nameProblems, rangeProblems, topologyProblems, unknownKeyMessage } from './checks.js';
export type * from './cloud-contract.js';
export { createCloud, type Cloud, type CloudResult } from './cloud.js';
export {
  RECORD_CHANGE_ID,
  destroyClouds,
  lockStoresOf,
  observeClouds,
  planClouds,
  type Destruction,
  type Observation,
} from './clouds.js';
export { RecordKeeper } from './record-keeper.js';
export { rehearsalOf, type Rehearsal } from './rehearsal.js';
export { runRounds } from './rounds.js';
export { groupBy, isRecord, valueAt } from './collections.js';
export {
  PORTS,
  dialDirectly,
  formatHostPort,
  parseHostPort,
  type ClientCredentials,
  type Dial,
  type HostPort,
} from './dial.js';
export {
  TaloskitError,
  formatProblem,
  hasCode,
  isTransient,
  messageOf,
  nearestName,
  problemsError,
  systemCode,
  throwProblems,
  type ErrorCode,
  type ErrorDetails,
  type Place,
  type Problem,
} from './errors.js';
export { MEBIBYTE, fileError, readTextFile, writePrivateFile } from './files.js';
export { UnfinishedError, abridge, changesOf, inStages, runSteps, type Step } from './graph.js';
export { LABELS, LABEL_VALUE, RETIRING, ownerLabels, type Labels } from './labels.js';
export { withLock } from './lock.js';
export type { CallOptions, ProgressEvent } from './progress.js';
export { checkFingerprint, latestRecord, recordFor, recordLocations, revised } from './record-rules.js';
export {
  FINGERPRINT_LABEL,
  decodeRecord,
  encodeRecord,
  isRecordLabel,
  recordedEndpoint,
  type BootstrapRecord,
  type BootstrapState,
  type ClusterRecord,
  type RegionRecord,
} from './record.js';
export { ROUTER_PORTS, routerCloudInit, routerRuleset, testClientCloudInit, wireguardPort } from './router.js';
export { MASK, Secret, reveal } from './secret.js';
export {
  API_PORTS,
  balancerProblems,
  hasControlPlanes,
  needsBalancer,
  operationChange,
  serverOperation,
  zoneResourceName,
  type WantedServer,
} from './server-operations.js';
export { STAND_IN_ADDRESS, apiEndpoints } from './topology.js';
export type * from './topology.js';
export { VERSION_PATTERN, compareVersions, parseVersion, type Version } from './versions.js';
export { NotYet, abortedError, anySignal, formatDuration, pause, retry } from './waiting.js';
export { throwIfAborted, waitFor, withDeadline } from './waiting.js';
export type { RetryOptions, WaitOptions } from './waiting.js';
export { YamlInput, type YamlPath } from './yaml-input.js';
export { YAML_LIMITS, loadYaml, readYaml, type ReadYamlOptions } from './yaml-reader.js';
