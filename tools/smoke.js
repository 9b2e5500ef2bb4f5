// `npm run smoke`: creates the smallest cluster in a real account, checks it, and destroys it whatever happens.
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import * as cluster from 'taloskit/cluster';
import { describeChange, messageOf, parseHostPort, rehearsalOf, retry } from 'taloskit/core';
import { kubeClient } from 'taloskit/kube-client';
import { parseKubeconfig } from 'taloskit/talos-config';
import { stringify } from 'yaml';

const CLOUDS = {
  hcloud: { location: 'nbg1', type: 'cpx22', zone: {} },
  aws: { location: 'eu-central-1', type: 't3.medium', zone: { public: true } },
};

const flags = new Command('npm run smoke --')
  .description('Creates a cluster of one node under a new name, checks it, and destroys it.')
  .addOption(new Option('--provider <cloud>').choices(Object.keys(CLOUDS)).makeOptionMandatory())
  .option('--spend-money', 'agree to pay for what is created; a rehearsal does not need it')
  .option('--location <name>', `default: ${CLOUDS.hcloud.location} or ${CLOUDS.aws.location}`)
  .option('--type <name>', `the node's type; default: ${CLOUDS.hcloud.type} or ${CLOUDS.aws.type}`)
  .option('--talos <version>', 'the Talos version', 'v1.13.9')
  .option('--kubernetes <version>', 'the Kubernetes version', 'v1.36.3')
  .parse()
  .opts();

function specOf(name) {
  const { provider, location, type, zone, talos, kubernetes } = { ...CLOUDS[flags.provider], ...flags };
  return {
    name,
    talos: { version: talos },
    kubernetes: { version: kubernetes },
    patches: { controlPlanes: [{ cluster: { allowSchedulingOnControlPlanes: true } }] },
    regions: { main: { id: 1, provider, location, zones: { 1: { ...zone, controlPlanes: { type, count: 1 } } } } },
  };
}

function onProgress(event) {
  if (event.type === 'finished') console.error(`  done: ${describeChange(event.change)}`);
  if (event.type === 'waiting' || event.type === 'notice') console.error(`  ${event.type}: ${event.message}`);
}

function fail(error) {
  console.error([`Failed: ${messageOf(error)}`, error.hint].filter(Boolean).join('\n'));
  process.exitCode = 1;
}

async function checkHealth(file, options) {
  const { healthy, summary } = await cluster.healthReport(file, options);
  if (!healthy) throw new Error(`The cluster is not healthy: ${summary}.`);
}

async function checkPlanIsEmpty(file, options) {
  const { changes, pending, unknown } = await cluster.plan(file, options);
  const left = [...[...changes, ...pending].map(describeChange), ...unknown.map(({ name }) => `read ${name}`)];
  if (left.length > 0) throw new Error(`A second plan would still ${left.join(', ')}.`);
}

/** Connects with what the kubeconfig says, and nothing else. */
async function checkKubeconfig(file, options) {
  const { server, tlsServerName, credentials } = parseKubeconfig((await cluster.kubeconfig(file, options)).reveal());
  const address = parseHostPort(new URL(server).host, 443);
  const kube = kubeClient({ endpoints: [tlsServerName ?? address.host], credentials, dial: async () => address });
  try {
    const nodes = await retry(() => kube.nodes(options), options);
    const ready = nodes.filter((node) => node.ready).length;
    if (nodes.length !== 1 || ready !== 1) throw new Error(`Kubernetes has ${nodes.length} nodes, ${ready} ready.`);
  } finally {
    kube.close();
  }
}

/** Goes round until nothing is found: a request that was interrupted may still have been carried out. */
async function destroy(file, { timeScale }) {
  const round = async () => {
    // The name is ours alone, so no secrets need to prove it.
    const { changes, leftovers } = await cluster.destroy(file, { onProgress, withoutSecrets: true });
    if (changes.length > 0) throw new Error('Resources keep appearing.');
    return leftovers;
  };
  const when = (error) => !['unauthorized', 'forbidden'].includes(error.code);
  for (const leftover of await retry(round, { attempts: 5, when, timeScale })) console.log(leftover);
}

async function main() {
  const { id: rehearsal, timeScale } = rehearsalOf();
  if (!flags.spendMoney && rehearsal === undefined) {
    throw new Error('This creates real servers, which you pay for. To agree, add --spend-money.');
  }
  // No signal ends the process, since that would leave servers running; and npm passes on a second copy of each.
  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort());
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

  const name = `smoke-${randomBytes(4).toString('hex')}`;
  const folder = await mkdtemp(join(tmpdir(), 'taloskit-smoke-'));
  const file = join(folder, 'cluster.yaml');
  await writeFile(file, stringify(specOf(name)));
  const byHand = `npx taloskit destroy --without-secrets -f ${file}`;
  const options = { onProgress, timeScale, signal: interruption.signal };

  let mayExist = false;
  const confirm = () => {
    console.log(`Creating ${name}. If this process is killed, run: ${byHand}`);
    return (mayExist = true);
  };
  const checks = {
    created: () => cluster.apply(file, { ...options, confirm }),
    healthy: () => checkHealth(file, options),
    'a second plan is empty': () => checkPlanIsEmpty(file, options),
    'the kubeconfig works': () => checkKubeconfig(file, options),
  };
  try {
    for (const [title, check] of Object.entries(checks)) {
      await check();
      console.log(`ok: ${title}`);
    }
  } catch (error) {
    fail(error);
  }

  if (mayExist) {
    console.log(`Destroying ${name}.`);
    await destroy(file, options).catch((cause) => {
      throw new Error(`${name} may still exist, and cost money: ${messageOf(cause)}\nRun: ${byHand}`, { cause });
    });
    console.log('ok: destroyed');
  }
  await rm(folder, { recursive: true });
}

await main().catch(fail);
