export type { AwsOptions, AwsZoneOptions } from './options.js';
export { aws, awsProvider } from './provider.js';
