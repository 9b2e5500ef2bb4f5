export { SLOTS, networkZone, slotAddress, type NetworkZoneOptions } from './zone.js';
export type { NetworkZone } from '@taloskit/core';
