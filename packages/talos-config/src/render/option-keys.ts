import { TALOS_KEYS, type OptionKeys } from '@taloskit/core';
import type { RenderOptions } from './renderer.js';

export const RENDER_KEYS: OptionKeys<RenderOptions> = {
  secrets: true,
  talos: TALOS_KEYS,
  kubernetes: { version: true },
  allowPodMetadataAccess: true,
  allowUnknown: true,
};
