import { Secret, TaloskitError, compareVersions, parseVersion, type FieldChange } from '@taloskit/core';
import { parseInstallerImage } from '@taloskit/image-factory';
import { describeConfig, diffConfigs, supportsKubernetes, talosUpgradeProblem } from '@taloskit/talos-config';
import { withImageTags } from '@taloskit/talos-config';
import type { LiveNode } from '../observe.js';
import { COMPONENTS, lowestVersion, tagOf, tagsOf, type ComponentImages } from '../upgrade-kubernetes.js';
import { runsInstaller, withLiveExtensions } from '../upgrade-talos.js';
import type { PlanSettings, TargetNode } from './input.js';

export interface ConfigDrift {
  /** The wanted config with the node's live image tags, which only the ordered Kubernetes upgrade moves. */
  readonly config: Secret;
  readonly fields: readonly FieldChange[];
  readonly summary?: string;
  readonly reboot: boolean;
  readonly renames: boolean;
}

export interface TalosDrift {
  readonly installer: string;
  readonly summary: string;
  readonly isDowngrade: boolean;
}

/** How one live node differs from its target. */
export interface NodeDrift {
  readonly node: TargetNode;
  readonly config?: ConfigDrift;
  readonly talos?: TalosDrift;
  readonly liveImages: ComponentImages;
  /** Only the components whose tag must move. */
  readonly newImages: ComponentImages;
}

export function driftOf(node: TargetNode, live: LiveNode, settings: PlanSettings): NodeDrift {
  const [active, wanted] = [live.active.reveal(), node.config.reveal()];
  const { images, installer } = describeConfig(wanted);
  const liveImages = active === wanted ? images : describeConfig(active).images;
  const moving = COMPONENTS.filter(
    (name) => images[name] && liveImages[name] && tagOf(images[name]) !== tagOf(liveImages[name]),
  );
  const pinned = moving.length > 0 ? withImageTags(wanted, tagsOf(liveImages)) : wanted;
  const drift = { node, liveImages, config: configDrift(node, live, pinned) };
  if (settings.upgrade === false) return { ...drift, newImages: {} };
  const image = settings.removeExtensions ? installer : installer && withLiveExtensions(installer, live);
  return {
    ...drift,
    newImages: Object.fromEntries(moving.map((name) => [name, images[name]])),
    talos: image ? talosDrift(node, live, image, liveImages) : undefined,
  };
}

function configDrift(node: TargetNode, live: LiveNode, wanted: string): ConfigDrift | undefined {
  const active = live.active.reveal();
  const stored = live.stored?.reveal() ?? active;
  const { fields, needsReboot, renames, changesCredentials } = diffConfigs(active, wanted);
  if (changesCredentials) {
    throw new TaloskitError(
      `The new config of ${node.name} changes its role, a CA or a key: ${fields.map(({ path }) => path).join(', ')}.`,
      {
        code: 'immutable-field',
        hint: 'That would cut it off from its cluster or its data. Check the secrets, and remove any patch that sets them.',
      },
    );
  }
  const config = new Secret(wanted);
  const storedDiffers = stored === active ? fields.length > 0 : diffConfigs(stored, wanted).fields.length > 0;
  if (fields.length > 0) {
    const summary = storedDiffers ? undefined : 'staged, not yet live';
    return { config, fields, summary, reboot: needsReboot || renames, renames };
  }
  const summary = 'drop a staged config that the spec does not have';
  return storedDiffers ? { config, fields, summary, reboot: false, renames: false } : undefined;
}

function talosDrift(
  node: TargetNode,
  live: LiveNode,
  installer: string,
  images: ComponentImages,
): TalosDrift | undefined {
  if (runsInstaller(live, installer)) return undefined;
  const { version = live.version } = parseInstallerImage(installer);
  if (version === live.version)
    return { installer, summary: 'other extensions or kernel arguments', isDowngrade: false };

  const refuse = (hint: string): never => {
    throw new TaloskitError(`${node.name} cannot go from Talos ${live.version} to ${version}.`, {
      code: 'refused',
      hint,
    });
  };
  const problem = talosUpgradeProblem(live.version, version);
  if (problem) refuse(problem);
  const kubernetes = lowestVersion(Object.values(images));
  if (kubernetes && !supportsKubernetes(version, kubernetes.tag)) {
    refuse(
      `That version does not support its Kubernetes ${kubernetes.tag}. Change Kubernetes in an apply of its own first.`,
    );
  }
  const isDowngrade = compareVersions(parseVersion(version), parseVersion(live.version)) < 0;
  return { installer, summary: `${live.version} to ${version}`, isDowngrade };
}
