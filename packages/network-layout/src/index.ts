export { LAYOUT_SIZES, networkLayout, type NetworkLayoutOptions } from './layout.js';
export type { LayoutSize, NetworkLayout } from '@taloskit/core';
