import type { MachineConfig } from '../config/machine-config.js';
import type { Earliest } from '../steps.js';
import type { Boot } from './boot.js';
import type { TalosNode } from './node.js';

/** A node that has booted and read its config, as its services see it. */
export interface ConfiguredNode {
  readonly node: TalosNode;
  readonly boot: Boot;
  readonly config: MachineConfig;
  /** When the image was on the disk. Starts the pull once `needs` has happened. */
  readonly pull: (image: string, needs: Earliest) => Earliest;
}
