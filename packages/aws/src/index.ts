export { aws } from './driver.js';
export type { AwsOptions, AwsZoneOptions } from './options.js';
