import { live, risky, needsReboot, needsNewNode, comesAndGoes, asDiskKeys } from './change-class.js';
import { group, keepEmpty, list, nullable, section, since, type Field } from './field.js';
import { cipherSettings, keySources } from './machine.js';
import {
  bool,
  byteSize,
  choice,
  duration,
  expression,
  int,
  name,
  option,
  sizeOrShare,
  text,
  uint32,
} from './scalars.js';

const selector = group({ match: expression });
const sizes = { minSize: byteSize, maxSize: sizeOrShare };
const provisioning = group({ diskSelector: selector, grow: bool, ...sizes });
const filesystemType = choice('none', 'xfs', 'vfat', 'ext4', 'iso9660', 'swapi', 'virtiofs', 'btrfs');
const xfs = since(14, section({ minAllocationGroupSize: byteSize }));
const schedule = since(14, section({ enabled: bool, interval: duration }));
const upkeep = { trim: live(schedule), scrub: live(schedule) };
const mount = { disableAccessTime: since(13, bool), secure: since(13, bool) };

const tpm = section({ options: since(12, section({ pcrs: list(int) })), checkSecurebootStatusOnEnroll: bool });
const encryption = needsNewNode(
  group({
    provider: keepEmpty(choice('none', 'luks2')),
    keys: asDiskKeys(
      keepEmpty(list(group({ slot: keepEmpty(int), ...keySources, tpm, lockToState: since(11, bool) }))),
    ),
    ...cipherSettings,
    allowDiscards: since(14, needsReboot(bool)),
  }),
);

/** Adding one prepares free space, and removing one unmounts it and keeps its data. */
const volume = <F extends Field>(kind: F) => comesAndGoes('risky', risky(kind));

export const STORAGE_KINDS = {
  ExistingVolumeConfig: risky(
    since(
      11,
      group({
        name,
        discovery: group({ volumeSelector: selector }),
        mount: group({ readOnly: bool, ...mount }),
        ...upkeep,
      }),
    ),
  ),
  ExternalVolumeConfig: risky(
    since(
      13,
      group({
        name,
        filesystemType: keepEmpty(filesystemType),
        mount: group({ readOnly: bool, ...mount, virtiofs: section({ tag: keepEmpty(text) }) }),
      }),
    ),
  ),
  FilesystemScrubConfig: live(since(14, group({ interval: duration }))),
  FilesystemTrimConfig: live(since(14, group({ interval: duration }))),
  LVMLogicalVolumeConfig: risky(
    since(
      14,
      group({
        name,
        type: keepEmpty(choice('linear', 'raid1', 'raid0', 'raid10')),
        mirrors: nullable(uint32),
        stripes: nullable(uint32),
        provisioning: keepEmpty(group({ volumeGroup: keepEmpty(text), ...sizes })),
      }),
    ),
  ),
  LVMVolumeGroupConfig: risky(since(14, group({ name, provisioning: keepEmpty(group({ volumeSelector: selector })) }))),
  RAIDArrayConfig: risky(
    since(
      14,
      group({
        name,
        level: option('raid1'),
        metadata: option('1.0', '1.2'),
        provisioning: keepEmpty(group({ volumeSelector: keepEmpty(selector) })),
      }),
    ),
  ),
  RawVolumeConfig: volume(since(11, group({ name, provisioning, encryption }))),
  SwapVolumeConfig: volume(since(11, group({ name, provisioning, encryption }))),
  UserVolumeConfig: volume(
    since(
      10,
      group({
        name,
        volumeType: needsNewNode(
          since(12, option('partition', 'disk', 'tmpfs', 'directory', 'symlink', 'overlay', 'external')),
        ),
        provisioning,
        filesystem: group({ type: needsNewNode(filesystemType), projectQuotaSupport: since(11, bool), xfs }),
        encryption,
        mount: since(13, group(mount)),
        ...upkeep,
      }),
    ),
  ),
  VolumeConfig: live(
    group({
      name,
      provisioning: needsNewNode(provisioning),
      filesystem: needsNewNode(since(14, group({ xfs }))),
      encryption: since(11, encryption),
      mount: needsReboot(since(13, group({ secure: bool, disableAccessTime: since(14, bool) }))),
      ...upkeep,
    }),
  ),
  ZswapConfig: risky(since(11, group({ maxPoolPercent: nullable(int), shrinkerEnabled: bool }))),
};
