import { inspect } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { Secret, readYaml } from '@taloskit/core';
import fc from 'fast-check';
import { parse } from 'yaml';
import { diffConfigs, patchConfig } from '../index.js';
import { CONTROL_PLANE, documentsOf, errorOf, render } from '../testing/clusters.js';
import { awkwardText, patchSequences } from '../testing/generated-patches.js';

const base = render().nodes[CONTROL_PLANE].reveal();
const BARE = 'version: v1alpha1\nmachine: {type: worker}\n';
const machineAfter = (patches, options) => documentsOf(patchConfig(BARE, patches, options))[0].machine;

describe('errors', () => {
  test('every fault is named with its file, line and nearest right name', () => {
    const text =
      'machine:\n  kubelet:\n    extraArg: {}\n  certSANs: one\n---\napiVersion: v1alpha1\nkind: HostNameConfig\n';

    expect(errorOf(() => patchConfig(base, [readYaml(text, { file: 'p.yaml' })])).problems).toMatchObject([
      { file: 'p.yaml', line: 3, path: 'machine.kubelet.extraArg', message: expect.stringContaining('"extraArgs"') },
      { file: 'p.yaml', line: 4, path: 'machine.certSANs', message: expect.stringContaining('must be a list') },
      { file: 'p.yaml', line: 7, message: expect.stringContaining('"HostnameConfig"') },
    ]);
  });

  test.each([
    'machine: {install: {wipe: PLANTED}}',
    'machine: {ca: {crt: PLANTED!}}',
    'machine: {registries: {config: {a: {auth: {password:PLANTED}}}}}',
    'machine: {token: [PLANTED]}',
    'machine: {token: "PLANTED}',
    'machine: {files: [{content: PLANTED, $patch: delete}]}',
    'cluster: {apiServer: {admissionControl: [{name: PodSecurity, configuration: {defaults: PLANTED}}]}}',
    'cluster: {apiServer: {admissionControl: [{name: PodSecurity, configuration: {kind: null, a: PLANTED}}]}}',
    '[{op: test, path: /machine/token, value: PLANTED}]',
    '[{op: add, path: /machine/install, value: {wipe: PLANTED}}]',
    '[{op: add, path: /__proto__/a, value: PLANTED}]',
    '[{op: add, path: /machine/token, value: PLANTED}, {op: add, path: /machine/token/a, value: b}]',
    'PLANTED',
  ])('%s is refused at its line, without its value', (patch) => {
    const error = errorOf(() => patchConfig(patch.startsWith('[') ? BARE : base, [patch]));

    expect(error).toMatchObject({ code: 'invalid-input', problems: [{ file: 'patch 1', line: 1 }] });
    expect(inspect(error, { depth: null })).not.toContain('PLANTED');
  });

  test('what the target release lacks is refused', () => {
    const patch = 'machine: {install: {grubUseUKICmdline: true}, kubelet: {extraArgs: {a: [b]}}}';

    expect(errorOf(() => machineAfter([patch], { talosVersion: '1.11.6' })).message).toMatch(
      /needs Talos 1.12[^]*needs Talos 1.13/,
    );
    expect(machineAfter([patch], { talosVersion: '1.13.0' }).kubelet.extraArgs).toEqual({ a: ['b'] });
  });

  test('copies that would fill the memory are stopped', () => {
    const doubling = Array.from({ length: 60 }, (_, n) => ({ op: 'copy', from: '/machine', path: `/machine/a${n}` }));

    expect(() => machineAfter([doubling])).toThrow('one copy too many');
  });

  test('an object that is not plain data is refused', () => {
    expect(() => machineAfter([{ machine: { sysctls: { a: 1n } } }])).toThrow('is not plain data');
  });
});

describe('input', () => {
  test.each(['', '# nothing\n', '{}', '[]', '---\n---\n', {}, { machine: undefined }])(
    'the empty patch %j changes nothing',
    (patch) => {
      expect(patchConfig(base, [patch]).reveal()).toBe(base);
    },
  );

  test('objects may hold secrets and numbers', () => {
    const patch = { machine: { env: { A: new Secret('b') }, sysctls: { c: 1 }, files: [{ permissions: 0o644 }] } };

    expect(machineAfter([patch])).toMatchObject({
      env: { A: 'b' },
      sysctls: { c: '1' },
      files: [{ permissions: 0o644 }],
    });
  });

  test('newer kinds and fields pass by name, and merge', () => {
    const patch = (key) =>
      `machine: {features: {warp: {${key}: 1}}}\n---\n{apiVersion: v1alpha2, kind: WarpConfig, name: a, ${key}: x}`;
    const allowUnknown = ['machine.features.warp', 'WarpConfig'];

    expect(documentsOf(patchConfig(BARE, [patch('b'), patch('c')], { allowUnknown }))).toMatchObject([
      { machine: { features: { warp: { b: 1, c: 1 } } } },
      { apiVersion: 'v1alpha2', kind: 'WarpConfig', name: 'a', b: 'x', c: 'x' },
    ]);
    expect(errorOf(() => patchConfig(BARE, [patch('b')])).problems).toHaveLength(2);
  });

  test('an empty flag replaces the old value from Talos 1.13', () => {
    const patches = ['b', ''].map((a) => ({ machine: { kubelet: { extraArgs: { a } } } }));

    expect(
      ['1.12.6', '1.13.0'].map((talosVersion) => machineAfter(patches, { talosVersion }).kubelet.extraArgs.a),
    ).toEqual(['b', '']);
  });

  test('deleting a document that is absent changes nothing', () => {
    expect(patchConfig(base, [{ apiVersion: 'v1alpha1', kind: 'ZswapConfig', $patch: 'delete' }]).reveal()).toBe(base);
  });
});

describe('properties', () => {
  const check = (...args) => fc.assert(fc.property(...args), { seed: Number(process.env.TALOSKIT_TEST_SEED ?? 1) });
  const attempt = (config, patches) => {
    try {
      return patchConfig(config, patches).reveal();
    } catch (error) {
      expect(error.code).toBe('invalid-input');
      return undefined;
    }
  };
  const textMap = fc.dictionary(awkwardText, awkwardText, { minKeys: 1 });

  test('a result reads back to the same bytes, and equals itself as data', () => {
    check(patchSequences, (patches) => {
      const merged = attempt(base, patches);
      fc.pre(merged !== undefined);
      expect(patchConfig(merged, []).reveal()).toBe(merged);
      expect(diffConfigs(merged, `---\n${merged}`).fields).toEqual([]);
    });
  });

  test('patches without deletions give the same result together and one by one', () => {
    check(patchSequences, (sequence) => {
      const patches = sequence.filter((patch) => !patch.includes('$patch'));
      expect(patches.reduce((config, patch) => config && attempt(config, [patch]), base)).toBe(attempt(base, patches));
    });
  });

  test('any text survives as a key or value, for YAML 1.1 and 1.2 readers alike', () => {
    check(textMap, (env) => {
      const written = patchConfig(BARE, [{ machine: { env, pods: [env] } }]).reveal();
      for (const version of ['1.1', '1.2']) {
        const { machine } = parse(written, { version });
        expect([machine.env, ...machine.pods].map((each) => Object.entries(each).sort())).toEqual(
          Array(2).fill(Object.entries(env).sort()),
        );
      }
    });
  });

  test('a map patch is idempotent, and deleting its keys undoes it', () => {
    check(textMap, (sysfs) => {
      const once = patchConfig(base, [{ machine: { sysfs } }]).reveal();
      const undo = Object.fromEntries(Object.keys(sysfs).map((key) => [key, { $patch: 'delete' }]));
      expect(patchConfig(once, [{ machine: { sysfs } }]).reveal()).toBe(once);
      expect(patchConfig(once, [{ machine: { sysfs: undo } }]).reveal()).toBe(base);
    });
  });

  test('lists are appended in order', () => {
    check(fc.array(fc.array(awkwardText)), (lists) => {
      expect(machineAfter(lists.map((certSANs) => ({ machine: { certSANs } }))).certSANs).toEqual(lists.flat());
    });
  });
});
