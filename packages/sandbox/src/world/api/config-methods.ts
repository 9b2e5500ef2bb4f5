import { status } from '@grpc/grpc-js';
import { machineProto } from '@taloskit/talos-client';
import type { MachineConfig } from '../config/machine-config.js';
import { loadConfig, rebootFields } from '../config/validation.js';
import { minorOf } from '../config/versions.js';
import { DURATIONS } from '../durations.js';
import { reboot } from '../talos/sequences.js';
import { ADMIN, method, GrpcError, type Call } from './method.js';

const { ApplyConfigurationRequest_Mode: Mode } = machineProto;
type Request = machineProto.ApplyConfigurationRequest;

/** What a client does to confirm a trial, such as a TLS handshake, does not speed up with the clock. */
const SHORTEST_TRIAL_REAL_SECONDS = 5;

const MODE_NAMES = {
  [Mode.REBOOT]: 'reboot',
  [Mode.NO_REBOOT]: 'no-reboot',
  [Mode.STAGED]: 'staged',
  [Mode.TRY]: 'try',
} as const;

function accept({ node }: Pick<Call, 'node'>, { data }: Request): MachineConfig {
  try {
    const config = loadConfig(Buffer.from(data).toString(), node.release.version);
    if (!config.main) throw new Error("the applied machine configuration doesn't contain v1alpha1 config");
    return config;
  } catch (error) {
    throw new GrpcError(status.INVALID_ARGUMENT, (error as Error).message);
  }
}

/** Like a real node's, it shows secrets, so that a client which passes it on is caught. */
function diff(from: MachineConfig, to: MachineConfig): string {
  const only = (a: MachineConfig, b: MachineConfig, mark: string) => {
    const others = new Set(b.text.split('\n'));
    return a.text.split('\n').flatMap((line) => (others.has(line) ? [] : [`${mark}${line}`]));
  };
  // gRPC carries a refusal's text in a header, whose size is limited.
  return [...only(from, to, '-'), ...only(to, from, '+')].join('\n').slice(0, 2000);
}

function store({ node, boot }: Pick<Call, 'node' | 'boot'>, config: MachineConfig): void {
  node.stored = config;
  boot.hasStored = true;
}

function applyInMaintenance({ node, boot }: Pick<Call, 'node' | 'boot'>, request: Request) {
  const older = minorOf(node.release.version) < 13;
  if (older && (request.mode === Mode.NO_REBOOT || request.mode === Mode.STAGED)) {
    throw new GrpcError(status.UNIMPLEMENTED, 'this apply mode is not supported in maintenance mode');
  }
  const config = accept({ node }, request);
  if (!request.dryRun) {
    node.simulation.records.applies.push({ ...node.recordEntry, mode: 'maintenance' });
    store({ node, boot }, config);
    if (request.mode !== Mode.STAGED) node.activate(config);
  }
  return older ? {} : { mode: request.mode === Mode.STAGED ? Mode.STAGED : Mode.NO_REBOOT };
}

function apply({ node, boot }: Pick<Call, 'node' | 'boot'>, request: Request) {
  const { config: active, trial } = boot;
  if (!active) return applyInMaintenance({ node, boot }, request);
  const neverReboots = minorOf(node.release.version) >= 14;
  if (neverReboots && request.mode === Mode.REBOOT) {
    throw new GrpcError(status.UNIMPLEMENTED, 'the reboot mode is no longer supported');
  }
  if (request.mode !== Mode.TRY) trial?.cancel();
  const config = accept({ node }, request);
  const needsReboot = !neverReboots && rebootFields(active, config).length > 0;
  const mode = request.mode !== Mode.AUTO ? request.mode : needsReboot ? Mode.REBOOT : Mode.NO_REBOOT;
  const immediate = mode === Mode.NO_REBOOT || mode === Mode.TRY;
  if (immediate && needsReboot) {
    throw new GrpcError(
      status.INVALID_ARGUMENT,
      `this config change can't be applied in immediate mode\ndiff:\n${diff(active, config)}`,
    );
  }
  if (request.dryRun) return { mode, modeDetails: `Dry run summary:\nConfig diff:\n${diff(active, config)}` };

  node.simulation.records.applies.push({ ...node.recordEntry, mode: MODE_NAMES[mode] });
  if (mode === Mode.TRY) {
    trial?.cancel();
    const seconds = request.tryModeTimeout ? Number(request.tryModeTimeout.seconds) : DURATIONS.tryConfig;
    const { clock } = node.simulation;
    const length = Math.max(seconds, SHORTEST_TRIAL_REAL_SECONDS / clock.timeScale);
    boot.trial = { cancel: clock.after(length, () => node.activate(active)) };
  } else store({ node, boot }, config);
  if (immediate) node.activate(config);
  if (mode === Mode.REBOOT) reboot(node, boot);
  return { mode, modeDetails: `Applied configuration in ${MODE_NAMES[mode]} mode` };
}

export const configMethods = [
  method(
    machineProto.MachineServiceService.applyConfiguration,
    machineProto.ApplyConfiguration,
    { roles: ADMIN, write: true },
    apply,
  ),
];
