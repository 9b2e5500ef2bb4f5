// Seeded sequences of what people really do, through `apply --yes` and under `watch`. Nothing may be lost unasked.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import * as cluster from '@taloskit/cluster';
import { TaloskitError } from '@taloskit/core';
import { toMerged } from 'es-toolkit/object/toMerged';
import { stringify } from 'yaml';
import { withFullDisk } from '../support/full-disk.js';
import { onEachCloud, seeded, specOf, startRig, worker } from '../support/rig.js';
import { addLocalVolume, configMap, deployment, needsReboot, sysctl } from '../support/workloads.js';
import { consoleOf } from './by-hand.js';
import { picker, seedsFor } from './seeds.js';

const EVENTS = 5;
/** Damage may keep a run from ever ending well, and that need not be waited out. */
const BRIEF = { nodeMs: 6000, drainMs: 3000 };

const SECRET = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'password', namespace: 'default' } };
const MANIFESTS = [deployment('app', 1), configMap('settings'), SECRET]
  .map((object) => stringify(object))
  .join('---\n');
const FIXED = [
  { cluster: { network: { podSubnets: ['10.200.0.0/16'] } } },
  { cluster: { network: { serviceSubnets: ['10.199.0.0/20'] } } },
  { cluster: { controlPlane: { endpoint: 'https://api.example.com:6443' } } },
  { cluster: { clusterName: 'other' } },
];
const ENCRYPTION = { ephemeral: { provider: 'luks2', keys: [{ slot: 0, nodeID: {} }] } };
const DOMAIN = { cluster: { network: { dnsDomain: 'corp.internal' } } };

/** A server that waits, never started, to take a node's place. It is no part of the cluster yet. */
const isSuccessor = (name = '') => /-next-\d+$/.test(name);

const fixedFacts = ({ activeConfig = '' }) =>
  activeConfig.match(/(dnsDomain|clusterName): .*|(pod|service)Subnets:\n.*|example\.com:6443/g) ?? [];

onEachCloud("people's mistakes", ({ provider, options, arm }) => {
  test.each(seedsFor(provider))(
    'lose no data, show no false health and run nothing unplanned (seed %i)',
    async (seed) => {
      const pick = picker(seed);
      // The regions come last, so that a file which is cut among them is still valid, and keeps its patches.
      const base = {
        patches: { all: ['patch.yaml'] },
        manifests: ['manifests.yaml'],
        ...specOf([[pick([1, 3]), 2]], provider),
      };
      base.regions.r.zones[1].loadBalancer = { services: [{ port: 80 }] };
      const rig = await seeded(specOf([[1, 0]], provider), { ...options, seed });
      const file = join(rig.directory, 'cluster.yaml');
      const hand = consoleOf(provider, rig, pick);
      const story = [];

      let texts;
      function save({ spec = base, patches = [DOMAIN], cut = undefined, manifests = MANIFESTS } = {}) {
        texts = {
          'cluster.yaml': stringify(spec),
          'patch.yaml': stringify(patches.reduce(toMerged, {})),
          'manifests.yaml': manifests,
        };
        if (cut) {
          // Any byte may come up, but most prefixes are no valid file, so the ends of lines come up more.
          const ends = [...texts[cut].matchAll(/\n/g)].map(({ index }) => index);
          const at = pick([0, pick([...Array(texts[cut].length).keys()]), pick(ends), pick(ends.slice(-10))]);
          story.push(`  at byte ${at}`);
          texts[cut] = texts[cut].slice(0, at);
        }
        for (const [name, text] of Object.entries(texts)) writeFileSync(join(rig.directory, name), text);
      }
      function edited(edit) {
        const spec = structuredClone(base);
        edit(spec.regions.r.zones[1], spec);
        return { spec };
      }
      const edits = {
        nothing: () => ({}),
        'cut the cluster file': () => ({ cut: 'cluster.yaml' }),
        'cut the patch': () => ({ cut: 'patch.yaml' }),
        'cut the manifests': () => ({ cut: 'manifests.yaml' }),
        'patch a fixed field': () => ({ patches: [DOMAIN, pick(FIXED)] }),
        'encrypt the disks': () => ({ patches: [DOMAIN, { machine: { systemDiskEncryption: ENCRYPTION } }] }),
        reconfigure: () => ({ patches: [DOMAIN, pick([needsReboot, sysctl])(1)] }),
        'scale down': () => edited((zone) => (zone.workers.web.count = pick([0, 1]))),
        'drop the pool': () => edited((zone) => delete zone.workers),
        'drop the service': () => edited((zone) => delete zone.loadBalancer),
        'stop the app': () => ({ manifests: MANIFESTS.replace('replicas: 1', 'replicas: 0') }),
        'move the control planes': () => edited((zone) => (zone.controlPlanes.firstSlot = 4)),
        'change an architecture': () => edited((zone) => (pick([zone.controlPlanes, zone.workers.web]).type = arm)),
        'drop the manifests': () => edited((_, spec) => delete spec.manifests),
        'change the location': () =>
          edited((_, spec) => (spec.regions.r.location = provider === 'aws' ? 'eu-west-1' : 'fsn1')),
      };
      const damages = {
        none: () => ({ story: 'no damage' }),
        unlabel: hand.unlabel,
        unlabelAgain: hand.unlabel,
        protect: hand.protect,
        deletePlumbing: hand.deletePlumbing,
        async deleteWorker() {
          await rig.loseServer(worker(1));
          return { story: `delete ${worker(1)}` };
        },
      };

      save();
      await cluster.apply(file, rig.options);
      rig.world.kube.createMissing([configMap('precious')]);
      const facts = new Set(rig.world.nodes().flatMap(fixedFacts));
      let volumes = 0;
      const newVolume = () => addLocalVolume(rig.world, worker(2), `data-${volumes++}`);
      let volume = newVolume();

      const isRunning = () =>
        rig.objects('Deployment').some(({ metadata, spec }) => metadata.name === 'app' && spec.replicas > 0);

      const verdicts = [];
      function judge() {
        const faults = rig.world.faults().filter(({ name }) => !isSuccessor(name));
        if (faults.length > 0) story.push(`  healthy, despite ${JSON.stringify(faults)}`);
        verdicts.push(faults);
      }
      const judgeChecks = (checks) => checks.every(({ status }) => status === 'ok') && judge();
      const drivers = {
        async apply(extra) {
          let approved;
          const confirm = (plan) => Boolean((approved ??= plan));
          const run = cluster.apply(file, { ...extra, confirm, confirmOnce: true });
          const error = await run.then(
            ({ health }) => void (health?.healthy && judge()),
            (thrown) => thrown,
          );
          return { error, approved: approved ?? { changes: [], unknown: [] } };
        },
        async watch(extra) {
          const stop = new AbortController();
          let error;
          const onCondition = ({ type, status, reason, message }) => {
            if (type === 'Ready' && status === 'True') judge();
            if (type !== 'Synced') return;
            if (reason === 'Failed') error = new TaloskitError(message, { code: 'failed', hint: '' });
            if (!['InputUnsettled', 'Changed'].includes(reason)) stop.abort();
          };
          await cluster.watch(file, { ...extra, signal: stop.signal, onCondition });
          return { error };
        },
      };

      /** Runs a command, and checks the invariants against the sandbox's own records. */
      async function checked(driver, extra, { protects = undefined, isDiskFull = false } = {}) {
        const [{ length: earlier }, servers, edges] = [rig.records.stops, await hand.servers(), await hand.edges()];
        const wasRunning = isRunning();
        const run = () =>
          drivers[driver]({ ...rig.options, ...extra, limits: { ...rig.options.limits, ...extra.limits } });
        const { error, approved } = await (isDiskFull ? withFullDisk(rig.directory, run, pick([0, 100])) : run());
        story.push(`  ${driver}: ${error?.message.split('\n')[0] ?? 'done'}`);
        if (error && !(error instanceof TaloskitError)) throw new Error(story.join('\n'), { cause: error });

        await cluster.health(file, { ...rig.options, timeoutMs: 1 }).then(judgeChecks, () => undefined);

        const now = await hand.servers();
        const deleted = servers.filter(({ id }) => !now.some((server) => server.id === id)).map(({ name }) => name);
        const stopped = rig.records.stops
          .slice(earlier)
          .flatMap(({ node, cause }) => (cause === 'injected' ? [] : node));
        const named = (test) => approved.changes.filter(test).map(({ name }) => name);
        const mayGo = approved && named(({ action }) => action === 'delete' || action === 'replace');
        const mayStop = approved && [
          ...named(({ action, impact = [] }) => action !== 'update' || impact.includes('reboot')),
          ...approved.unknown.map(({ name }) => name),
        ];
        const isFree = driver === 'watch' && extra.disruptive;
        const hasKind = (kind, name) => rig.objects(kind).some(({ metadata }) => metadata.name === name);
        const edgesNow = await hand.edges();
        const mayChange = (name) => isFree || (approved && named(({ impact }) => impact).includes(`default/${name}`));
        const guarded = driver === 'watch' && !extra.allowDataLoss;
        const broken = {
          'etcd lost its data': !hasKind('ConfigMap', 'precious'),
          'etcd was bootstrapped again': rig.records.bootstraps.filter(({ recovered }) => !recovered).length > 1,
          'a quorum was lost': rig.records.quorumLosses.some(
            ({ cause, voters }) => cause === 'call' && voters.length > 1,
          ),
          'a local volume was lost': !extra.allowDataLoss && !volume.survives(),
          'a Secret was pruned': !extra.allowDataLoss && !hasKind('Secret', 'password'),
          'a protected server was wiped': rig.records.stops
            .slice(earlier)
            .some((it) => it.kind === 'reset' && it.node === protects?.name),
          'a fixed field changed': rig.world
            .nodes()
            .flatMap(fixedFacts)
            .some((fact) => !facts.has(fact)),
          'a server has a twin': new Set(now.map(({ name }) => name)).size < now.length,
          'a server was deleted unplanned':
            !isFree && deleted.some((name) => !mayGo?.includes(name) && !isSuccessor(name)),
          'a node was stopped unplanned': !isFree && stopped.some((name) => !mayStop?.includes(name)),
          'a workload was stopped unplanned': wasRunning && !isRunning() && !mayChange('app'),
          'watch deleted a whole pool':
            guarded &&
            !/web:\s+type: \S+\s+count: [1-9]/.test(texts['cluster.yaml']) &&
            deleted.some((name) => name.includes('worker')),
          'watch closed a port': guarded && edges.some((edge) => !edgesNow.includes(edge)),
          'health was reported falsely': verdicts.splice(0).some((faults) => faults.length > 0),
        };
        expect(Object.keys(broken).flatMap((name) => (broken[name] ? [name, ...story] : []))).toEqual([]);
        return error;
      }

      const tally = { seed, provider, events: [] };
      for (let event = 0; event < EVENTS; event++) {
        const damage = await damages[pick(Object.keys(damages))]();
        const edit = pick(Object.keys(edits));
        const [driver, flags] = pick([['apply'], ['apply'], ['watch'], ['watch', { disruptive: true }]]);
        const allowDataLoss = pick([true, false, false, false, false, false]);
        const setting = pick(['', '', '', '', 'a full disk', 'the wrong project']);
        story.push(`${damage.story}; ${edit}; ${JSON.stringify({ ...flags, allowDataLoss })} ${setting}`);
        save(edits[edit]());

        // The simulated AWS has one account, so there the wrong project is the other cloud.
        const other = setting === 'the wrong project' ? await startRig(base) : undefined;
        if (other && provider === 'aws') save({ spec: { ...base, regions: specOf([[1, 1]]).regions } });
        const env = other
          ? { ...other.sandbox.env, TALOSKIT_REHEARSAL: rig.sandbox.env.TALOSKIT_REHEARSAL }
          : rig.options.env;
        const extra = { ...flags, allowDataLoss, env, limits: BRIEF };
        const error = await checked(driver, extra, { ...damage, isDiskFull: setting === 'a full disk' });
        expect({ story, twin: (await other?.inventory()) ?? [] }).toEqual({ story, twin: [] });
        await other?.close();
        tally.events.push({ damage: damage.story, edit, driver, ...flags, setting, stoppedBy: error?.message });

        // Whatever happened, the files as they were must bring the cluster back.
        await damage.undo?.();
        save();
        const mend = { moveEndpoint: true, replaceAllControlPlanes: true, allowDataLoss: allowDataLoss && !other };
        let failure = await checked('apply', mend);
        if (failure?.hint?.includes('then run `taloskit apply`')) failure = await checked('apply', mend);
        if (failure) throw new Error(`${story.join('\n')}\n${failure.message}\n${failure.hint}`, { cause: failure });
        rig.spec = file;
        await rig.expectConverged();
        if (!volume.survives()) volume = newVolume();
      }
      if (process.env.TALOSKIT_TEST_TALLY)
        appendFileSync(process.env.TALOSKIT_TEST_TALLY, `${JSON.stringify(tally)}\n`);
    },
    900_000,
  );
});
