import compare from 'semver/functions/compare.js';
import parse from 'semver/functions/parse.js';
import { TaloskitError } from './errors.js';

export interface Version {
  readonly major: number;
  readonly minor: number;
  readonly patch: number;
  /** With its leading "v" and any pre-release part. */
  readonly tag: string;
}

/** For the cluster file's schema, and other checks that gather faults. */
export const VERSION_PATTERN = /^[vV]?\d{1,4}\.\d{1,4}\.\d{1,4}(-[0-9A-Za-z.-]{1,40})?$/;

/** Reads "v1.13.9" or "1.13.9". `subject` names the value in the error. */
export function parseVersion(text: string, subject = 'The version'): Version {
  const parsed = VERSION_PATTERN.test(text.trim()) && parse(text.trim().replace(/^V/, ''), { loose: true });
  if (!parsed) {
    throw new TaloskitError(`${subject} is "${text}", which is not a full version.`, {
      code: 'invalid-input',
      hint: 'Give all three numbers, such as v1.13.9.',
    });
  }
  return { major: parsed.major, minor: parsed.minor, patch: parsed.patch, tag: `v${parsed.version}` };
}

export const compareVersions = (a: Version, b: Version): number => compare(a.tag, b.tag);
