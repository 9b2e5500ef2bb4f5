import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { CLI, inFolder, measure, medians, peer, taloskit } from './measure.js';
import { NODES, hetznerSpec, nodePatch, poolPatch, range } from './specs.js';
import { atLeast, atMost } from './targets.js';

/** Without the loopback guard, whose own loading would narrow the gap. Neither command connects to anything. */
export const help = () =>
  inFolder({}, async (cwd) => {
    const run = (args) => () => measure([process.execPath, ...args], { cwd });
    const [ours, bare] = await medians(41, run([CLI, '--help']), run(['-e', '0']));
    return {
      runs: { 'taloskit --help': ours, 'node -e 0': bare },
      checks: [atMost('Time against bare Node', ours.seconds / bare.seconds, 1.5, 'x')],
    };
  });

export function render() {
  const talosctl = peer('talos/bin/talosctl');
  const { nodes } = NODES[1000];
  const files = {
    'cluster.yaml': hetznerSpec(NODES[1000]),
    ...Object.fromEntries(range(nodes).map((index) => [`node-${index}.yaml`, nodePatch(index)])),
    'pool.yaml': poolPatch('peer'),
  };
  return inFolder(files, async (cwd) => {
    await measure(
      [talosctl, 'gen', 'config', 'bench', 'https://127.0.0.1:6443', '--with-docs=false', '--with-examples=false'],
      { cwd },
    );
    let turn = 0;
    const [ours] = await medians(5, () => taloskit(`render --out configs-${++turn}`, { cwd }));
    if ((await readdir(join(cwd, 'configs-1'))).length !== nodes) throw new Error('Not every config was written.');
    const patch = '"$0" machineconfig patch worker.yaml --patch @pool.yaml --patch "@$node" --output "patched-$node"';
    const theirs = await measure(['sh', '-ec', `for node in node-*.yaml; do ${patch}; done`, talosctl], { cwd });
    return {
      runs: { 'taloskit render, 1000 nodes': ours, 'talosctl machineconfig patch, 1000 times': theirs },
      checks: [
        atLeast('Speed against talosctl', theirs.seconds / ours.seconds, 50, 'x'),
        atMost('Memory', ours.megabytes, 250, ' MB'),
      ],
    };
  });
}
