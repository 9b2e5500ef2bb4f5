import { describe, expect, test } from '@jest/globals';
import { renderConfigs } from './configs.js';
import { bootVersion, checkRecordedSettings, currentRecord } from './record.js';
import { defined, secrets } from './testing/fixtures.js';

const { definition, platforms } = await defined([1]);
const configs = await renderConfigs(definition, { secrets, platforms });
const created = currentRecord(definition, { inventory: { zones: [], servers: [] } }, configs);

/** The record that follows from a live one with these changes. */
function following(changes, { zones = [], servers = [] } = {}) {
  const inventory = { zones: [{ name: 'r-1', record: { ...created, ...changes } }, ...zones], servers };
  return currentRecord(definition, { inventory }, configs);
}

describe('the record', () => {
  test('names a dropped region for as long as anything of it is live', () => {
    const regions = { ...created.regions, old: { provider: 'hcloud', location: 'fsn1', cloud: 1, id: 2 } };
    expect(following({ regions }, { zones: [{ name: 'old-3' }] }).regions).toEqual(regions);
    expect(following({ regions }).regions).toEqual(created.regions);
  });

  test('follows a new Kubernetes version at once only while there is no node', () => {
    const kubernetes = 'v1.35.4';
    expect(following({ kubernetes }).kubernetes).toBe('v1.36.3');
    expect(following({ kubernetes }, { servers: [{ role: 'worker' }] }).kubernetes).toBe(kubernetes);
    expect(following({ kubernetes, bootstrap: { state: 'done' } }).kubernetes).toBe(kubernetes);
  });

  test('holds the digest of the fixed settings, which follows the patches only while there is no node', () => {
    const settings = '0123456789abcdef';
    expect(created.settings).toMatch(/^[0-9a-f]{16}$/);
    expect(following({ settings }).settings).toBe(configs.fixedDigest);
    const live = following({ settings }, { servers: [{ role: 'worker' }] });
    expect(() => checkRecordedSettings(live, configs)).toThrow('fixed at creation');
  });

  test('stays as 0.1 wrote it, without a digest', () => {
    const old = { ...created, bootstrap: { state: 'done' } };
    delete old.settings;
    const inventory = { zones: [{ name: 'r-1', record: old }], servers: [] };
    expect(currentRecord(definition, { inventory }, configs)).toEqual(old);
    expect(() => checkRecordedSettings(old, configs)).not.toThrow();
  });
});

describe('a new node', () => {
  test.each([
    [undefined, 'v1.35.4'],
    ['v1.35.1', 'v1.35.4'],
    ['v1.36.0', 'v1.36.0'],
    ['v1.34.2', 'v1.34.2'],
  ])('beside API servers at %s, with v1.35.4 recorded, starts at %s', (live, expected) => {
    expect(bootVersion(configs, { kubernetes: 'v1.35.4' }, live)).toBe(expected);
  });

  test("is refused if the spec's Talos cannot run the cluster's Kubernetes", () => {
    expect(() => bootVersion(configs, { kubernetes: 'v1.30.1' }, undefined)).toThrow('does not support');
  });
});
