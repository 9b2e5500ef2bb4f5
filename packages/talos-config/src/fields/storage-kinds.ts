import { live, risky, needsReboot, needsNewNode, comesAndGoes, asDiskKeys } from './change-class.js';
import { diskExpression, volumeExpression } from './expressions.js';
import { group, keepEmpty, list, nullable, required, section, since, where, type Field } from './field.js';
import { notNegative, tenSecondsOrMore, timespan } from './formats.js';
import { cipherSettings, diskKeys, keySources } from './machine.js';
import { among, between, eachItem, forbids, from, has, inside, is, mustBe, needs } from './rule.js';
import { not, refuse, someOf, upTo, when } from './rule.js';
import { bool, byteSize, bytesOf, choice, int, name, option, requiredText, sizeOrShare, uint32 } from './scalars.js';
import { asText, valueAt, type Value } from './value.js';

const named = (pattern: RegExp, expected: string) => where(name, mustBe(expected, pattern));
const volumeName = named(/^[a-z\d-]{1,34}$/i, 'up to 34 letters, digits and hyphens');
const deviceName = (most: number) => named(new RegExp(`^[\\w-]{1,${most}}$`), `up to ${most} letters, digits, - and _`);

const volumeSelector = group({ match: required(volumeExpression) });
const sizes = { minSize: byteSize, maxSize: sizeOrShare };
const sizeAt = (value: Value, key: string) => Number(bytesOf(asText(valueAt(value, key))));
const sizesInOrder = refuse(
  'minSize',
  (value) => sizeAt(value, 'minSize') > sizeAt(value, 'maxSize'),
  'is above maxSize; change one of them',
);
const provisioning = where(
  group({ diskSelector: group({ match: diskExpression }), grow: bool, ...sizes }),
  sizesInOrder,
  inside('minSize', notNegative),
  upTo(12, inside('maxSize', notNegative)),
  upTo(11, inside('maxSize', mustBe('a size such as 20GiB; shares need Talos 1.12', /^[^%]*$/))),
);
const [DISK, MIN, MAX, GROW] = [
  'provisioning.diskSelector.match',
  'provisioning.minSize',
  'provisioning.maxSize',
  'provisioning.grow',
];
const PROVISIONING = [DISK, MIN, MAX, GROW];
const onDisk = needs(DISK, 'to choose a disk');
const asPartition = [onDisk, someOf(MIN, MAX)];

const filesystemType = choice('none', 'xfs', 'vfat', 'ext4', 'iso9660', 'swapi', 'virtiofs', 'btrfs');
const xfs = since(14, section({ minAllocationGroupSize: byteSize }));
const schedule = (interval: typeof timespan) => live(since(14, section({ enabled: bool, interval })));
const upkeep = { trim: schedule(timespan), scrub: schedule(tenSecondsOrMore) };
const mount = { disableAccessTime: since(13, bool), secure: since(13, bool) };
const MOUNT = ['mount.disableAccessTime', 'mount.secure'];

const filesystem = where(
  group({
    type: needsNewNode(where(filesystemType, among('xfs', 'ext4', 'btrfs'), upTo(13, among('xfs', 'ext4')))),
    projectQuotaSupport: since(11, bool),
    xfs,
  }),
  when(
    not(is('type', undefined, 'xfs')),
    forbids('unless the type is xfs', 'xfs'),
    when(is('projectQuotaSupport', true), forbids('unless the type is xfs', 'projectQuotaSupport')),
  ),
);

const tpm = section({
  options: since(12, section({ pcrs: list(where(int, between(0, 23))) })),
  checkSecurebootStatusOnEnroll: bool,
});
const encryption = needsNewNode(
  where(
    group({
      provider: keepEmpty(choice('none', 'luks2')),
      keys: asDiskKeys(diskKeys(group({ slot: keepEmpty(int), ...keySources, tpm, lockToState: since(11, bool) }))),
      ...cipherSettings,
      allowDiscards: since(14, needsReboot(bool)),
    }),
    when(has('provider', 'keys'), needs('provider', 'beside keys, as luks2'), needs('keys', 'to encrypt a volume')),
  ),
);

const userVolumeRules = [
  when(is('volumeType', undefined, 'partition'), ...asPartition),
  when(is('volumeType', 'disk'), onDisk, forbids('for a whole disk', MIN, MAX, GROW)),
  when(
    is('volumeType', 'directory'),
    forbids('for a directory', ...PROVISIONING, ...MOUNT, 'encryption.provider', 'encryption.keys'),
    forbids('for a directory', 'filesystem.type', 'filesystem.projectQuotaSupport', 'filesystem.xfs'),
  ),
  inside('volumeType', among('partition', 'disk', 'directory')),
];

/** Directories under /var, unless they are given partitions. */
const DIRECTORIES = ['ETCD', 'CRI', 'KUBELET', 'LOG'];
const newIn = (minor: number, ...names: string[]) =>
  upTo(minor - 1, refuse('name', is('name', ...names), `needs Talos 1.${minor}; upgrade the nodes or remove it`));

const systemVolumeRules = [
  inside('name', among('STATE', 'EPHEMERAL', 'IMAGECACHE', ...DIRECTORIES)),
  newIn(9, 'IMAGECACHE'),
  newIn(11, 'STATE'),
  newIn(14, ...DIRECTORIES),
  when(
    is('name', 'STATE'),
    forbids('for STATE', ...PROVISIONING),
    inside('encryption.keys', eachItem(when(is('lockToState', true), forbids('for STATE itself', 'lockToState')))),
  ),
  from(14, when(is('name', 'STATE', 'IMAGECACHE'), forbids('for this volume', ...MOUNT))),
  when(is('name', 'IMAGECACHE'), forbids('for IMAGECACHE', 'filesystem.xfs')),
  when(is('name', ...DIRECTORIES), when(not(has(...PROVISIONING)), forbids('without provisioning', ...MOUNT))),
];

const logicalVolumeRules = [
  when(not(is('type', 'raid1', 'raid10')), forbids('unless the type is raid1 or raid10', 'mirrors')),
  when(not(is('type', 'raid0', 'raid10')), forbids('unless the type is raid0 or raid10', 'stripes')),
  needs(MAX, 'to size the volume'),
  inside(MAX, notNegative),
  inside('provisioning', sizesInOrder),
];

/** Adding one prepares free space, and removing one unmounts it and keeps its data. */
const volume = <F extends Field>(kind: F) => comesAndGoes('risky', risky(kind));
const partition = volume(since(11, where(group({ name: volumeName, provisioning, encryption }), ...asPartition)));

export const STORAGE_KINDS = {
  ExistingVolumeConfig: risky(
    since(
      11,
      group({
        name: named(/^[a-z\d-]+$/i, 'letters, digits and hyphens'),
        discovery: group({ volumeSelector }),
        mount: group({ readOnly: bool, ...mount }),
        ...upkeep,
      }),
    ),
  ),
  ExternalVolumeConfig: risky(
    since(
      13,
      group({
        name: volumeName,
        filesystemType: required(keepEmpty(where(filesystemType, among('virtiofs')))),
        mount: group({ readOnly: bool, ...mount, virtiofs: required(section({ tag: requiredText })) }),
      }),
    ),
  ),
  FilesystemScrubConfig: live(since(14, group({ interval: tenSecondsOrMore }))),
  FilesystemTrimConfig: live(since(14, group({ interval: timespan }))),
  LVMLogicalVolumeConfig: risky(
    since(
      14,
      where(
        group({
          name: deviceName(63),
          type: keepEmpty(choice('linear', 'raid1', 'raid0', 'raid10')),
          mirrors: nullable(where(uint32, between(1))),
          stripes: nullable(where(uint32, between(2))),
          provisioning: keepEmpty(group({ volumeGroup: requiredText, ...sizes })),
        }),
        ...logicalVolumeRules,
      ),
    ),
  ),
  LVMVolumeGroupConfig: risky(
    since(14, group({ name: deviceName(63), provisioning: keepEmpty(group({ volumeSelector })) })),
  ),
  RAIDArrayConfig: risky(
    since(
      14,
      group({
        name: deviceName(32),
        level: option('raid1'),
        metadata: option('1.0', '1.2'),
        provisioning: keepEmpty(group({ volumeSelector: keepEmpty(volumeSelector) })),
      }),
    ),
  ),
  RawVolumeConfig: partition,
  SwapVolumeConfig: partition,
  UserVolumeConfig: volume(
    since(
      10,
      where(
        group({
          name: volumeName,
          volumeType: needsNewNode(
            since(12, option('partition', 'disk', 'tmpfs', 'directory', 'symlink', 'overlay', 'external')),
          ),
          provisioning,
          filesystem,
          encryption,
          mount: since(13, group(mount)),
          ...upkeep,
        }),
        ...userVolumeRules,
      ),
    ),
  ),
  VolumeConfig: live(
    where(
      group({
        name,
        provisioning: needsNewNode(provisioning),
        filesystem: needsNewNode(since(14, group({ xfs }))),
        encryption: since(11, encryption),
        mount: needsReboot(since(13, group({ secure: bool, disableAccessTime: since(14, bool) }))),
        ...upkeep,
      }),
      ...systemVolumeRules,
    ),
  ),
  ZswapConfig: risky(
    since(11, group({ maxPoolPercent: nullable(where(int, between(0, 100))), shrinkerEnabled: bool })),
  ),
};
