import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { startSandbox } from '@taloskit/sandbox';
import { connect, snapshotFolder, talosApply } from '@taloskit/talos-apply';
import { talosconfig } from '@taloskit/talos-config';
import { documentsFor, secrets, toYaml } from '../../packages/sandbox/src/world/testing/configs.js';

const [VERSION, TIME_SCALE] = ['v1.13.8', 0.002];

/** Named `cp-N` or `worker-N`. `edit` changes the config's `machine` and `cluster` sections. */
export function machine(name, edit = undefined) {
  const controlPlane = name.startsWith('cp');
  const address = `10.1.11.${(controlPlane ? 10 : 20) + Number(name.split('-')[1])}`;
  const [main] = documentsFor({ name, address, controlPlane });
  main.machine.network = { hostname: name };
  main.machine.install = { disk: '/dev/sda', image: `ghcr.io/siderolabs/installer:${VERSION}` };
  main.cluster.controlPlane.endpoint = 'https://10.1.11.11:6443';
  edit?.(main.machine, main.cluster);
  return { name, address, role: controlPlane ? 'control-plane' : 'worker', config: toYaml([main]) };
}

const cleanups = [];
afterEach(() => Promise.all(cleanups.splice(0).map((cleanup) => cleanup())));

/** A sandbox that holds these machines and no cloud's. It is closed after the test. */
export async function startMachines(nodes, machineOptions = {}) {
  const sandbox = await startSandbox({ timeScale: TIME_SCALE });
  const path = await mkdtemp(join(tmpdir(), 'taloskit-test-'));
  cleanups.push(sandbox.close, () => rm(path, { recursive: true }));
  const { world, traffic, dial } = sandbox;
  const add = (node) => world.addMachine({ ...node, version: VERSION, ...machineOptions });
  nodes.forEach(add);
  const endpoints = nodes.filter(({ role }) => role === 'control-plane').map(({ address }) => address);
  const call = { timeScale: TIME_SCALE };
  const access = {
    talosconfig: talosconfig({ secrets, cluster: 'demo', endpoints }).reveal(),
    dial,
    snapshots: snapshotFolder({ path }),
    limits: { nodeMs: 45_000 },
  };
  return {
    world,
    factoryUrl: sandbox.env.TALOSKIT_IMAGE_FACTORY_URL,
    records: world.records,
    add,
    call,
    apply: (listed = nodes, extra = {}) =>
      talosApply({
        ...access,
        ...call,
        nodes: listed.map(({ address, config }) => ({ address, config })),
        ...extra,
      }),
    connect(extra = {}) {
      const fleet = connect({ ...access, nodes, ...extra });
      cleanups.push(fleet.close);
      return fleet;
    },
    writes: () => traffic.calls.filter(({ write }) => write),
  };
}

/** For runs that are meant to give up. */
export const IMPATIENT = { limits: { nodeMs: 2000 } };
