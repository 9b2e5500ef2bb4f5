import { YamlInput, checkOptions, formatProblem, reveal, throwProblems, type Secret } from '@taloskit/core';
import type { Config } from '../documents/config.js';
import { readConfig } from '../documents/read.js';
import { gather } from '../fields/rule.js';
import { talosMinor } from '../releases.js';
import { formClashes, nameClashes } from './clashes.js';
import { fieldRules } from './field-rules.js';
import type { CheckContext, Finding } from './finding.js';
import { closedApis } from './firewall.js';
import { HAZARDS } from './hazards.js';
import { inlineManifests } from './inline-manifests.js';
import { VALIDATION_CHECKS } from './validation.js';

const CHECKS = [fieldRules, formClashes, nameClashes, ...VALIDATION_CHECKS, ...HAZARDS, closedApis, inlineManifests];

export function findings(config: Config, context: CheckContext): Finding[] {
  return gather(CHECKS, (check) => check(config, context));
}

export interface CheckConfigOptions {
  /** What the node runs. Default: accept the kinds, fields and Kubernetes versions of any release. */
  readonly talosVersion?: string;
  /** Kinds, paths or keys that are newer than this library, to pass on unchecked. */
  readonly allowUnknown?: readonly string[];
}

/** Checks a config made elsewhere, as `talosConfig` checks its own. Throws every fault at once; returns warnings. */
export function checkConfig(config: string | Secret | YamlInput, options: CheckConfigOptions = {}): string[] {
  checkOptions('checkConfig', options, { talosVersion: true, allowUnknown: true });
  const { talosVersion, allowUnknown } = options;
  const minor = talosVersion === undefined ? undefined : talosMinor(talosVersion);
  const found = findings(readConfig(reveal(config), { minor, allowUnknown }), { minor, allowUnknown });
  const problems = found.filter(({ notice }) => !notice).map(({ path, message }) => ({ path, message }));
  throwProblems((config instanceof YamlInput ? config.file : undefined) ?? 'The machine config', problems);
  return found.filter(({ notice }) => notice).map((notice) => `${formatProblem(notice)}.`);
}
