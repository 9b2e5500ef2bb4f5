// A consumer's script. The tests compile it both as an ES module and as CommonJS.
import { apply, destroy, kubeconfig, plan, type ClusterSpec } from 'taloskit/cluster';
import { Secret } from 'taloskit/core';
import { startSandbox } from 'taloskit/sandbox';

const spec: ClusterSpec = {
  name: 'consumer',
  talos: { version: 'v1.13.9' },
  kubernetes: { version: 'v1.36.3' },
  regions: {
    nuremberg: {
      id: 1,
      provider: 'hcloud',
      location: 'nbg1',
      zones: { 1: { controlPlanes: { type: 'cpx22', count: 1 }, workers: { web: { type: 'cpx22', count: 1 } } } },
    },
  },
};

// @ts-expect-error If the types were lost on the way, this would compile.
export const wrong: ClusterSpec['regions'] = { r: { id: 1, provider: 'gcp', location: 'x', zones: {} } };

async function main() {
  const sandbox = await startSandbox({ timeScale: 0.002 });
  try {
    const options = { env: sandbox.env };
    await apply(spec, options);
    const ready = sandbox.world.nodes().filter((node) => node.ready).length;
    const { changes } = await plan(spec, options);
    // False if a package came with a copy of core of its own.
    const oneCore = (await kubeconfig(spec, options)) instanceof Secret;
    await destroy(spec, options);
    console.log(JSON.stringify({ ready, changes, oneCore, left: sandbox.hcloud.inventory() }));
  } finally {
    await sandbox.close();
  }
}

void main();
