import type { OptionKeys } from '@taloskit/core';
import type { Permissions } from '@taloskit/engine';
import type { Limits } from './fleet.js';

export const PERMISSION_KEYS: OptionKeys<Permissions> = {
  allowDataLoss: true,
  allowDowngrade: true,
  allowDeleteFirst: true,
};

export const LIMIT_KEYS: OptionKeys<Limits> = { nodeMs: true, drainMs: true, requestMs: true };
