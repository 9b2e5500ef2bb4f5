import { gunzipSync } from 'node:zlib';
import type { HostSpec } from '../../hosts.js';
import type { MachineConfig } from './machine-config.js';
import { loadConfig } from './validation.js';

/** Undefined leads to maintenance mode. Throws if the user data is not a valid config. */
export function configFromUserData({ platform, userData }: HostSpec, version: string): MachineConfig | undefined {
  const decodes = platform === 'hcloud' && !/^v1\.8\.[01]$/.test(version);
  const encoded = decodes && /^[A-Za-z0-9+/\r\n]+={0,2}[\r\n]*$/.test(userData.toString('latin1'));
  const bytes = encoded ? Buffer.from(userData.toString('latin1'), 'base64') : userData;
  const config = loadConfig((bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes).toString(), version);
  return config.main && config;
}
