// What Sidero Labs builds into the Talos images that it publishes on AWS.
import { parseVersion } from '@taloskit/core';
import { EMPTY_SCHEMATIC_ID } from './schematic.js';

const FIRST_WITH_ECR_HELPER = 12;

export const ECR_HELPER = 'siderolabs/ecr-credential-provider';

/** Of the schematic with only `ECR_HELPER`. */
export const ECR_SCHEMATIC_ID = '10e276a06c1f86b182757a962258ac00655d3425e5957f617bdc82f06894e39b';

export function amiSchematicId(talosVersion: string): string {
  return parseVersion(talosVersion).minor < FIRST_WITH_ECR_HELPER ? EMPTY_SCHEMATIC_ID : ECR_SCHEMATIC_ID;
}
