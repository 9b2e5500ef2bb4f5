import { TaloskitError } from './errors.js';

export interface Version {
  readonly major: number;
  readonly minor: number;
  readonly patch: number;
  /** With its leading "v" and any pre-release part. */
  readonly tag: string;
}

export const VERSION_PATTERN = /^[vV]?(\d{1,4})\.(\d{1,4})\.(\d{1,4})(-[0-9A-Za-z.-]{1,40})?$/;

/** Reads "v1.13.9" or "1.13.9". `subject` names the value in the error. */
export function parseVersion(text: string, subject = 'The version'): Version {
  const match = VERSION_PATTERN.exec(text.trim());
  if (!match) {
    throw new TaloskitError(`${subject} is "${text}", which is not a full version.`, {
      code: 'invalid-input',
      hint: 'Give all three numbers, such as v1.13.9.',
    });
  }
  const [major, minor, patch] = [Number(match[1]), Number(match[2]), Number(match[3])];
  return { major, minor, patch, tag: `v${major}.${minor}.${patch}${match[4] ?? ''}` };
}

/** Pre-release parts are ignored. */
export function compareVersions(a: Version, b: Version): number {
  return a.major - b.major || a.minor - b.minor || a.patch - b.patch;
}
