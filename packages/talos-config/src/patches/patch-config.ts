import { Secret, checkOptions, reveal, throwProblems, type Patch, type YamlInput } from '@taloskit/core';
import { FIRST_WITH_LIST_FLAGS } from '../documents/decoder.js';
import { readConfig } from '../documents/read.js';
import { writeConfig } from '../documents/write.js';
import { talosMinor } from '../releases.js';
import { LoadedPatch } from './loaded-patch.js';

export interface PatchConfigOptions {
  /** Kinds, paths or keys that are newer than this library, to pass on unchecked. */
  readonly allowUnknown?: readonly string[];
  /** Refuse what this release does not know. Default: accept what any release knows. */
  readonly talosVersion?: string;
}

/** Applies patches in order, as `talosctl machineconfig patch` does. `checkConfig` validates the result as a whole. */
export function patchConfig(
  config: string | Secret | YamlInput,
  patches: readonly Patch[],
  settings: PatchConfigOptions = {},
): Secret {
  checkOptions('patchConfig', settings, { talosVersion: true, allowUnknown: true });
  const { allowUnknown, talosVersion } = settings;
  const minor = talosVersion === undefined ? undefined : talosMinor(talosVersion);
  const options = { allowUnknown, minor, emptyFlagsReplace: (minor ?? 0) >= FIRST_WITH_LIST_FLAGS };
  const patched = new Map(readConfig(reveal(config), options));
  const loaded = patches.map((patch, index) => new LoadedPatch(patch, `patch ${index + 1}`, options));
  const problems = () => loaded.flatMap((patch) => patch.problems);
  throwProblems('The patch list', problems());
  for (const patch of loaded) patch.applyTo(patched);
  throwProblems('The patch list', problems());
  return new Secret(writeConfig(patched));
}
