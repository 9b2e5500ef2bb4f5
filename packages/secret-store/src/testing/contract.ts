import { inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { generateSecrets, secretsFingerprint } from '@taloskit/talos-config';
import { loadOrCreateSecrets, loadSecrets } from '../index.js';

export const fast = { timeScale: 0, serviceAccountKey: 'p256' } as const;
export const newBundle = () => generateSecrets(fast);
export const printed = (value) => inspect(value, { depth: null, showHidden: true }) + JSON.stringify(value);

/** What every store promises. `open` gives a new store object for the named place. */
export function storeContract(open) {
  test('a missing bundle is reported, and one that exists is never overwritten', async () => {
    await expect(loadSecrets(open('once'), fast)).rejects.toMatchObject({ code: 'secrets-missing' });
    expect(await open('once').read(fast)).toBeUndefined();
    const first = await newBundle();
    const results = [
      await open('once').create(first, fast),
      await open('once').create(await newBundle(), fast),
      await loadOrCreateSecrets(open('once'), fast),
      await loadSecrets(open('once'), fast),
    ];
    for (const result of results) expect(result.reveal()).toEqual(first.reveal());
    expect(printed([open('once'), results])).not.toContain(first.reveal().trustdinfo.token);
  });

  test('ten racing creators end with the same bundle', async () => {
    const bundles = await Promise.all(Array.from({ length: 10 }, newBundle));
    const results = await Promise.all(bundles.map((bundle) => open('race').create(bundle, fast)));
    const held = secretsFingerprint(await open('race').read(fast));
    expect(results.map(secretsFingerprint)).toEqual(Array(10).fill(held));
    expect(bundles.map(secretsFingerprint)).toContain(held);
  });
}
