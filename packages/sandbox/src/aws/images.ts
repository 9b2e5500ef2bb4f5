import { createHash } from 'node:crypto';
import type { Disk } from '../hosts.js';

export const TALOS_OWNER = '540036508848';
const DEBIAN_OWNER = '136693071363';
const OTHER_OWNER = '111122223333';

const REGIONS = ['eu-central-1', 'eu-north-1', 'eu-west-1', 'us-east-1', 'us-east-2', 'us-west-2', 'ap-southeast-1'];
const TALOS_VERSIONS = [
  ...['v1.8.2', 'v1.8.4', 'v1.9.5', 'v1.10.7', 'v1.11.5'],
  ...['v1.12.0', 'v1.12.1', 'v1.12.6', 'v1.12.11', 'v1.13.0', 'v1.13.8', 'v1.13.9', 'v1.14.0'],
];
const ARCHITECTURES = ['amd64', 'arm64'];

/** The Image Factory's id for a schematic with no extensions. */
const PLAIN_SCHEMATIC = '376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba';
/** From 1.12 on, the official AMIs are built with siderolabs/ecr-credential-provider. */
const ECR_SCHEMATIC = '10e276a06c1f86b182757a962258ac00655d3425e5957f617bdc82f06894e39b';

function image(name: string, owner: string, architecture: string, created: string) {
  return {
    ami_id: `ami-${createHash('sha256').update(`${owner} ${name}`).digest('hex').slice(0, 17)}`,
    name,
    owner_id: owner,
    architecture: architecture === 'amd64' ? 'x86_64' : architecture,
    creation_date: `${created}T00:00:00.000Z`,
    public: true,
    virtualization_type: 'hvm',
    root_device_type: 'ebs',
    root_device_name: '/dev/xvda',
  };
}

/** In the format of `MOTO_AMIS_PATH`. The newest image of a name is a decoy, so a careless search picks it. */
export function motoImages() {
  return ARCHITECTURES.flatMap((arch) => [
    ...REGIONS.flatMap((region) => [
      ...TALOS_VERSIONS.map((version) => image(`talos-${version}-${region}-${arch}`, TALOS_OWNER, arch, '2026-06-01')),
      ...['v1.12.6', 'v1.13.9'].map((version) =>
        image(`talos-${version}-${region}-${arch}`, OTHER_OWNER, arch, '2026-12-30'),
      ),
    ]),
    image(`debian-13-${arch}-20261112-2620`, DEBIAN_OWNER, arch, '2026-11-12'),
    image(`debian-13-${arch}-20260815-2530`, DEBIAN_OWNER, arch, '2026-08-15'),
    image(`debian-13-${arch}-daily-20261220-2660`, DEBIAN_OWNER, arch, '2026-12-20'),
    image(`debian-13-${arch}-20261230-2670`, OTHER_OWNER, arch, '2026-12-30'),
  ]);
}

/** What boots from an image. A decoy boots nothing. */
export function diskOf(name: string, owner: string): Disk | undefined {
  if (owner === OTHER_OWNER) return undefined;
  const [, version, minor] = /^talos-(v\d+\.(\d+)\.\d+)/.exec(name) ?? [];
  if (version) return { system: 'talos', version, schematic: Number(minor) < 12 ? PLAIN_SCHEMATIC : ECR_SCHEMATIC };
  return name.startsWith('debian-') ? { system: 'debian' } : undefined;
}
