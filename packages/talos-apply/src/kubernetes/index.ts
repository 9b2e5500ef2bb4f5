export { applyBootstrapManifests, planBootstrapManifests } from './bootstrap-manifests.js';
export { cordonedByUs, drainNode, uncordonNode, type DrainOptions } from './drain.js';
export { applyManifests, planManifests, type ManifestOptions, type ManifestPlan } from './manifests.js';
export { nodeSettingChanges, nodeSettingImpact, syncNodeSettings, type NodeSettings } from './node-settings.js';
export { readManifests, type Manifests } from './read-manifests.js';
export { checkRemovedApis } from './removed-apis.js';
