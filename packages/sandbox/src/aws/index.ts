export { startAwsProxy, type AwsProxy, type AwsProxyOptions } from './proxy.js';
export type { AwsAction, AwsResource, AwsResourceKind } from './inspection.js';
export type { AwsQuotas, AwsRestrictions } from './limits.js';
