import { gunzipSync } from 'node:zlib';
import { MEBIBYTE, Secret, TaloskitError, messageOf, type CallOptions } from '@taloskit/core';
import { badReply } from './errors.js';
import { ContainerDriver, ContainerdNamespace } from './generated/common.js';
import { ImageServiceService } from './generated/image.js';
import { LifecycleServiceService } from './generated/lifecycle.js';
import {
  ApplyConfigurationRequest_Mode as Mode,
  MachineServiceService as machine,
  RebootRequest,
  ResetRequest,
  UpgradeRequest,
  type ServiceInfo,
} from './generated/machine.js';
import { TimeServiceService } from './generated/time.js';
import type { ApplyMode, MachineApi, ServiceState } from './node-api.js';
import type { NodeCalls } from './node-calls.js';
import { withoutConfigValues } from './redact.js';

const MODES = new Map<ApplyMode, Mode>([
  ['auto', Mode.AUTO],
  ['no-reboot', Mode.NO_REBOOT],
  ['reboot', Mode.REBOOT],
  ['staged', Mode.STAGED],
  ['try', Mode.TRY],
]);

const INSTALLER_LINES_SHOWN = 5;

export function machineApi(calls: NodeCalls): MachineApi {
  const readFile = (path: string, options?: CallOptions) => calls.download(machine.read, { path }, options);
  return {
    async version(options) {
      const { version, platform } = await calls.unary(machine.version, {}, options);
      const { tag, arch } = calls.required(version, 'its version');
      return { tag, architecture: arch, platform: platform?.name ?? '' };
    },

    async applyConfiguration({ config, mode, dryRun = false }, options) {
      const wireMode = MODES.get(mode);
      // On the wire, no mode means "reboot".
      if (wireMode === undefined) {
        const hint = `Use one of ${[...MODES.keys()].join(', ')}.`;
        throw new TaloskitError(`"${mode}" is not a way to apply a config.`, { code: 'invalid-input', hint });
      }
      const redact = (text: string) => withoutConfigValues(text, config);
      const reply = await calls.unary(
        machine.applyConfiguration,
        { data: Buffer.from(config), mode: wireMode, dryRun, tryModeTimeout: undefined },
        { ...options, redact, once: mode === 'reboot' && !dryRun },
      );
      const applied = [...MODES].find(([, value]) => value === reply.mode)?.[0] ?? mode;
      return { mode: applied, warnings: reply.warnings.map(redact) };
    },

    async bootstrap({ recoverEtcd = false } = {}, options) {
      await calls.unary(machine.bootstrap, { recoverEtcd, recoverSkipHashCheck: false }, options);
    },

    async kubeconfig(options) {
      const file = firstFile(await calls.download(machine.kubeconfig, {}, options));
      if (!file) throw badReply(calls.name, 'a kubeconfig archive that cannot be read');
      return new Secret(file.toString());
    },

    async services(options) {
      return (await calls.unary(machine.serviceList, {}, options)).services.map(serviceState);
    },

    async serviceLog({ id, lines }, options) {
      const log = await calls.download(machine.logs, { namespace: 'system', id, tailLines: lines }, options);
      return new Secret(log.toString());
    },

    async reachesTimeServer(server, options) {
      try {
        await calls.unary(TimeServiceService.timeCheck, { server }, options);
        return true;
      } catch (error) {
        // Talos gives these failures no status of their own. A name that does not exist says nothing of the way out.
        const text = messageOf(error);
        if (text.includes('error validating NTP response')) return true;
        if (text.includes('error querying NTP server') && !text.includes('no such host')) return false;
        throw error;
      }
    },

    async upgrade({ image }, options) {
      // `force` would skip the node's etcd checks. `preserve` is not needed: from Talos 1.8, no upgrade wipes data.
      await calls.unary(machine.upgrade, UpgradeRequest.create({ image }), { ...options, slow: true, once: true });
    },

    installUpgrade: ({ image }, options) => installUpgrade(calls, image, options),

    async pullImage({ image, namespace }, options) {
      const { NS_SYSTEM, NS_CRI } = ContainerdNamespace;
      const request = { reference: image, namespace: namespace === 'system' ? NS_SYSTEM : NS_CRI };
      await calls.unary(machine.imagePull, request, { ...options, slow: true });
    },

    async reboot(options) {
      await calls.unary(machine.reboot, RebootRequest.create(), { ...options, once: true });
    },

    async reset({ graceful, reboot, wipe }, options) {
      if (wipe?.length === 0) {
        throw new TaloskitError('An empty list of partitions would wipe the whole system disk.', {
          code: 'invalid-input',
          hint: 'Name the partitions to wipe, or leave `wipe` out if you mean the whole disk.',
        });
      }
      const systemPartitionsToWipe = wipe?.map((label) => ({ label, wipe: true }));
      const request = ResetRequest.create({ graceful, reboot, systemPartitionsToWipe });
      await calls.unary(machine.reset, request, { ...options, once: true });
    },

    readFile,

    async bootId(options) {
      const id = (await readFile('/proc/sys/kernel/random/boot_id', options)).toString().trim();
      // An empty id would differ from the last one, and so be mistaken for a reboot.
      return calls.required(id || undefined, 'its boot id');
    },

    async listFiles(root, options) {
      const entries = await calls.stream(machine.list, { root, recurse: false }, options);
      return entries.map(({ relativeName, isDir, modified, error }) => ({
        name: relativeName,
        isDirectory: isDir,
        ...(modified > 0n && { modified: Number(modified) }),
        ...(error && { error }),
      }));
    },
  };
}

async function installUpgrade(calls: NodeCalls, image: string, options?: CallOptions): Promise<void> {
  const containerd = { driver: ContainerDriver.CRI, namespace: ContainerdNamespace.NS_SYSTEM };
  const slow = { ...options, slow: true };
  const pulled = await calls.stream(ImageServiceService.pull, { containerd, imageRef: image }, slow);
  const imageName = calls.required(pulled.findLast(({ name }) => name)?.name, 'the pulled image');

  const request = { containerd, source: { imageName } };
  const replies = await calls.stream(LifecycleServiceService.upgrade, request, { ...slow, once: true });
  // The call itself succeeds even when the installer fails.
  const exitCode = replies.findLast(({ progress }) => progress?.exitCode !== undefined)?.progress?.exitCode;
  if (exitCode === 0) return;
  const output = replies.flatMap(({ progress }) => progress?.message?.trim().split('\n') ?? []);
  const ending = exitCode === undefined ? 'ended with no exit code' : `exited with code ${exitCode}`;
  const lines = [`The installer ${image} ${ending} on ${calls.name}.`, ...output.slice(-INSTALLER_LINES_SHOWN)];
  throw new TaloskitError(lines.join('\n  '), {
    code: 'failed',
    hint: 'The node still runs its old version. Mend the cause, then upgrade again.',
  });
}

function serviceState({ id, state, health, events }: ServiceInfo): ServiceState {
  const history = events?.events ?? [];
  // Health checks add "Running" events too, so the start is the first of the latest run of them.
  const startedAt = history.findLast(
    (event, index) => event.state === 'Running' && history[index - 1]?.state !== 'Running',
  )?.ts;
  return {
    id,
    state,
    healthy: health !== undefined && health.healthy && !health.unknown,
    message: health?.lastMessage || (history.at(-1)?.msg ?? ''),
    ...(startedAt && { startedAt }),
  };
}

/** Talos leaves the tar unfinished, with no padding or end blocks, which tar libraries refuse. */
function firstFile(archive: Buffer): Buffer | undefined {
  const [sizeOffset, sizeLength, headerLength] = [124, 12, 512];
  try {
    const tar = gunzipSync(archive, { maxOutputLength: MEBIBYTE });
    const size = Number.parseInt(tar.toString('ascii', sizeOffset, sizeOffset + sizeLength), 8);
    return size > 0 && tar.length >= headerLength + size ? tar.subarray(headerLength, headerLength + size) : undefined;
  } catch {
    return undefined;
  }
}
