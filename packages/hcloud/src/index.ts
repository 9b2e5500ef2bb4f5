export type { HcloudOptions, HcloudZoneOptions } from './options.js';
export { hcloud, hcloudProvider } from './provider.js';
