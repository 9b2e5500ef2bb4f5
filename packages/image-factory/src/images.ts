import { TaloskitError, VERSION_PATTERN, checkOptions, parseVersion, type Architecture } from '@taloskit/core';
import { SCHEMATIC_ID } from './schematic.js';

const FACTORY_HOST = 'factory.talos.dev';

export interface ImageOptions {
  /** Talos's name for it, such as "metal". */
  readonly platform: string;
  readonly schematicId: string;
  /** With or without its "v". */
  readonly version: string;
}

export interface DiskImageOptions extends ImageOptions {
  readonly architecture: Architecture;
  /** Default: https://factory.talos.dev. */
  readonly url?: string;
}

export function factoryUrl(url = `https://${FACTORY_HOST}`): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
    throw new TaloskitError("The Image Factory's address is not an HTTP URL without a user name.", {
      code: 'invalid-input',
      hint: `Write it as https://${FACTORY_HOST}.`,
    });
  }
  return parsed.origin + parsed.pathname.replace(/\/$/, '');
}

export function talosTag(version: string): string {
  return parseVersion(version, 'The Talos version').tag;
}

/** The image that a node upgrades to. One name serves both architectures. */
export function installerImage({ platform, schematicId, version }: ImageOptions): string {
  return `${FACTORY_HOST}/${platform}-installer/${checked(schematicId)}:${talosTag(version)}`;
}

/** An xz-compressed raw disk. The factory may answer with a redirect. */
export function diskImageUrl(options: DiskImageOptions): string {
  checkOptions('diskImageUrl', options, {
    platform: true,
    schematicId: true,
    version: true,
    architecture: true,
    url: true,
  });
  const { platform, schematicId, version, architecture, url } = options;
  return `${factoryUrl(url)}/image/${checked(schematicId)}/${talosTag(version)}/${platform}-${architecture}.raw.xz`;
}

/** Reads any image reference, also from a mirror. What the reference does not tell is left out. */
export function parseInstallerImage(image: string): { version?: string; schematicId?: string } {
  const [reference = ''] = image.trim().split('@');
  const [name = '', tag = ''] = reference.slice(reference.lastIndexOf('/') + 1).split(':');
  return {
    ...(VERSION_PATTERN.test(tag) && { version: talosTag(tag) }),
    ...(SCHEMATIC_ID.test(name) && { schematicId: name }),
  };
}

function checked(schematicId: string): string {
  if (SCHEMATIC_ID.test(schematicId)) return schematicId;
  throw new TaloskitError(`"${schematicId}" is not a schematic id.`, {
    code: 'invalid-input',
    hint: 'Give the 64 hex characters that schematicId() or the Image Factory returns.',
  });
}
