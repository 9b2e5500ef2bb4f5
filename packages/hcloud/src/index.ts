export type { HcloudOptions } from './options.js';
export { hcloud, hcloudProvider } from './provider.js';
