export { startAwsFront, type AwsFront, type AwsFrontOptions } from './front.js';
export type { AwsAction, AwsResource, AwsResourceKind } from './inspection.js';
export type { AwsQuotas } from './limits.js';
export { startMoto, type Moto, type MotoOptions } from './moto.js';
