import { TALOS_KEYS, type OptionKeys } from '@taloskit/core';
import type { CloudOptions, ZoneOptions } from '@taloskit/engine';
import type { ConnectionOptions } from './options.js';

export const ZONE_KEYS: OptionKeys<ZoneOptions> = {
  pool: true,
  location: true,
  image: true,
  router: { type: true, image: true },
  testClient: true,
  loadBalancer: { type: true, pools: true, services: { port: true, targetPort: true, proxyProtocol: true } },
};

export const CLOUD_KEYS: OptionKeys<CloudOptions & ConnectionOptions> = {
  cluster: true,
  talos: TALOS_KEYS,
  zones: ZONE_KEYS,
  endpoint: true,
  requestTimeoutMs: true,
  actionTimeoutMs: true,
};
