export { hcloud } from './hcloud.js';
export type { HcloudOptions } from './options.js';
