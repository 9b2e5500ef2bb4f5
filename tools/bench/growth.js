// Every command and entry point at three sizes, to catch what grows faster than its input.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { onMoto } from './aws.js';
import { inSandbox } from './hetzner.js';
import { node } from './measure.js';
import { scaledFiles } from './specs.js';
import { atMost } from './targets.js';

const SCRIPT = join(import.meta.dirname, 'script.js');
const SCALES = [1, 8, 32];
/** A smaller difference in CPU seconds is lost in the noise of starting up. */
const NOISE = 0.15;

/** The cost of one more unit of input between the larger sizes, over that between the smaller: 1 is linear. */
function growthOf([small, medium, large]) {
  if (large - medium < 3 * NOISE) return undefined;
  const [a, b, c] = SCALES;
  return (large - medium) / (c - b) / (Math.max(medium - small, NOISE) / (b - a));
}

/** `work` gives CPU seconds by name. */
async function atEachScale(title, work) {
  const samples = [];
  for (const scale of SCALES) {
    console.error(`  size ${scale}`);
    samples.push(await inSandbox(scaledFiles(scale), {}, work));
  }
  const rows = Object.keys(samples[0]).map((name) => {
    const costs = samples.map((sample) => sample[name]);
    return { name, costs, growth: growthOf(costs) };
  });
  const [worst] = rows.toSorted((a, b) => (b.growth ?? 0) - (a.growth ?? 0));
  const head = [`${title}, CPU seconds`, ...SCALES.map((scale) => `Size ${scale}`), 'Growth'];
  return {
    checks: [atMost(`Steepest growth: ${worst.name}`, worst.growth ?? 0, 2)],
    tables: [[head, ...rows.map(({ name, costs, growth }) => [`\`${name}\``, ...costs, growth ?? 'flat'])]],
  };
}

export const commands = () =>
  atEachScale('Command', async ({ sandbox, place, run }) => {
    const costs = {};
    const time = async (name, command = name, options = {}) => {
      sandbox.hcloud.rateLimit.remaining = 3600;
      costs[name] = (await run(command, options)).cpu;
    };
    await time('init', 'init -f starter.yaml');
    await time('validate');
    await time('validate (large patches)', 'validate -f patched.yaml');
    await time('graph');
    await time('render', 'render --out configs');
    await time('render (large patches)', 'render -f patched.yaml --out patched');
    await time('patch', 'patch configs/bench-region-1-1-worker-1.yaml large.yaml other.yaml');
    await time('sandbox', 'sandbox --env-file sandbox.env', { stopAt: /listening/ });
    await time('plan (create)', 'plan', { status: 2 });
    await time('apply (create)', 'apply --yes');
    await time('plan (no-op)', 'plan');
    await time('plan (no-op, -f a pipeline)', `plan -f ${SCRIPT}`);
    costs['plan (no-op, a pipeline under node)'] = (await node([SCRIPT], place)).cpu;
    await time('apply (no-op)', 'apply --yes');
    for (const command of ['status', 'health', 'talosconfig', 'kubeconfig']) await time(command);
    await time('watch (one round)', 'watch --interval 1h', { stopAt: /"Ready"/ });

    const file = join(place.cwd, 'cluster.yaml');
    const spec = parse(await readFile(file, 'utf8'));
    const patches = { all: [{ machine: { sysctls: { 'vm.max_map_count': '262144' } } }] };
    await writeFile(file, stringify({ ...spec, patches }));
    await time('plan (every config changed)', 'plan', { status: 2 });
    await time('apply (every config changed)', 'apply --yes');

    await time('replace', 'replace bench-region-1-1-worker-2 --yes');
    await time('etcd snapshot', 'etcd snapshot backup.snapshot');
    for (const { name } of sandbox.hcloud.list('servers')) {
      if (name.includes('control-plane')) sandbox.hcloud.deleteServer(name);
    }
    await time('etcd restore', 'etcd restore backup.snapshot --yes');
    await time('destroy', 'destroy --yes');
    return costs;
  });

export const libraries = () =>
  atEachScale('Entry point', async ({ place }) => {
    const script = join(import.meta.dirname, 'entry-points.js');
    const { stdout } = await onMoto({}, ({ env }) => node([script], { ...place, env: { ...place.env, ...env } }));
    return JSON.parse(stdout);
  });
