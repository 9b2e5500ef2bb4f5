import { createCloud, type Cloud, type CloudDriver } from '@taloskit/core';
import type { AwsOptions } from './options.js';

export function aws({ cluster, zones }: AwsOptions): Cloud {
  return createCloud({ provider: 'aws', cluster, zones } as CloudDriver);
}
