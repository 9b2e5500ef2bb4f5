import { inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { generateSecrets, secretsFingerprint } from '@taloskit/talos-config';
import { loadOrCreateSecrets, loadSecrets } from '../index.js';

export const fast = { timeScale: 0, serviceAccountKey: 'p256' } as const;
export const newBundle = () => generateSecrets({ serviceAccountKey: 'p256' });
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

  test('a note is written only over the version that was read, and leaves the bundle alone', async () => {
    const note = () => open('note').note;
    const write = (text, expected) => note().write(text, { ...fast, expected });
    expect(await note().read(fast)).toBeUndefined();
    expect(await write('first: é\n', undefined)).toBe(true);
    const first = await note().read(fast);
    expect(first.value).toBe('first: é\n');

    expect(await write('other', undefined)).toBe(false);
    expect(await write('second', first.version)).toBe(true);
    expect(await write('stale', first.version)).toBe(false);
    expect(await write('made up', 'no-such-version')).toBe(false);
    expect((await note().read(fast)).value).toBe('second');
    expect(await open('note').read(fast)).toBeUndefined();
    expect(await open('unwritten').note.write('x', { ...fast, expected: first.version })).toBe(false);
    expect(await open('unwritten').note.read(fast)).toBeUndefined();
  });

  test('of ten racing writers of a note, one wins', async () => {
    for (const round of ['create', 'replace', 'replace again']) {
      const expected = (await open('notes').note.read(fast))?.version;
      const texts = Array.from({ length: 10 }, (_, writer) => `${round} by ${writer}`);
      const won = await Promise.all(texts.map((text) => open('notes').note.write(text, { ...fast, expected })));
      expect(texts.filter((_, writer) => won[writer])).toEqual([(await open('notes').note.read(fast)).value]);
    }
  });

  test('a bundle is replaced only over the version that was read', async () => {
    const [first, second, third] = await Promise.all([newBundle(), newBundle(), newBundle()]);
    await open('rotated').create(first, fast);
    const held = await open('rotated').bundle.read(fast);
    expect(held.value.reveal()).toEqual(first.reveal());
    expect(printed(held)).not.toContain(first.reveal().trustdinfo.token);

    const write = (value, expected) => open('rotated').bundle.write(value, { ...fast, expected });
    const results = [
      await write(third, undefined),
      await write(second, held.version),
      await write(third, held.version),
    ];
    expect(results).toEqual([false, true, false]);
    expect((await open('rotated').read(fast)).reveal()).toEqual(second.reveal());
  });
}
