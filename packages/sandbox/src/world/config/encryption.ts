import { at } from '../data.js';
import type { MachineConfig } from './machine-config.js';

/** Talos encrypts only a blank partition. Returns why the boot hangs, if the config and the disk disagree. */
export function openVolumes(disk: { encrypted?: string }, config: MachineConfig): string | undefined {
  const isEncrypted = (name: string) =>
    at(config.main, `machine.systemDiskEncryption.${name.toLowerCase()}`) ??
    config.documents.find((it) => it.kind === 'VolumeConfig' && it.name === name)?.encryption;
  const wanted = config.derive('encrypted', () => ['STATE', 'EPHEMERAL'].filter(isEncrypted).join());
  disk.encrypted ??= wanted;
  return disk.encrypted === wanted ? undefined : 'block dev type mismatch';
}
