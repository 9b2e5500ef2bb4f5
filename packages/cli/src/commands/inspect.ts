import * as cluster from '@taloskit/cluster';
import { MEBIBYTE, type Secret } from '@taloskit/core';
import { columns, painter } from '../display/text.js';
import type { Invocation } from '../invocation.js';
import { whileOutputIsRead } from '../reader.js';
import { applyOptions } from './change.js';

export async function status({ flags, call, print }: Invocation): Promise<void> {
  const result = await cluster.status(flags.file, call);
  const paint = painter(process.stdout);
  const { etcd, bootstrapped } = result;
  const rows = result.machines.map(({ name, address = '', type, talos = '', kubelet = '', cordoned, fault }) => {
    const state = fault === undefined ? paint('green', 'ok') : paint('red', fault);
    return [name, address, type, talos, kubelet, cordoned ? `${state}, cordoned` : state];
  });
  const etcdState = etcd
    ? `${etcd.healthy} of ${etcd.members} members healthy`
    : bootstrapped
      ? 'does not answer'
      : 'not bootstrapped';
  const table = columns([['NAME', 'ADDRESS', 'TYPE', 'TALOS', 'KUBELET', 'STATE'], ...rows]);
  print(result, () =>
    [`${result.cluster} at ${result.endpoint ?? 'no endpoint'}; etcd: ${etcdState}`, '', ...table].join('\n'),
  );
}

export async function health({ flags: { file, timeout, skipKubernetes }, call, print }: Invocation): Promise<void> {
  const checks = await cluster.health(file, { ...call, timeoutMs: timeout, skipKubernetes });
  const lines = checks.map(({ name }) => `${painter(process.stdout)('green', 'ok')}  ${name}`);
  print({ healthy: true, checks }, () => [...lines, 'The cluster is healthy.'].join('\n'));
}

export function watch(invocation: Invocation): Promise<void> {
  const { file, interval, allowDisruptive } = invocation.flags;
  return whileOutputIsRead((until) =>
    cluster.watch(file, {
      until,
      ...applyOptions(invocation),
      intervalMs: interval,
      disruptive: allowDisruptive,
      onCondition(condition) {
        invocation.progress.rest();
        process.stdout.write(`${JSON.stringify(condition)}\n`);
      },
    }),
  );
}

export async function snapshot({ args: [target = ''], flags, call, print }: Invocation): Promise<void> {
  const result = await cluster.etcdSnapshot(flags.file, target, call);
  print(result, () => `Wrote ${target} (${(result.bytes / MEBIBYTE).toFixed(1)} MiB, hash checked).`);
}

function credentials(kind: 'talosconfig' | 'kubeconfig') {
  return async ({ flags: { file, out, lifetime, roles }, call, print }: Invocation): Promise<void> => {
    const lifetimeSeconds = lifetime && Math.ceil(lifetime / 1000);
    const issued: Secret = await cluster[kind](file, { ...call, out, roles, lifetimeSeconds });
    if (out === undefined) print({ [kind]: issued.reveal() }, () => issued.reveal());
    else print({ file: out }, () => `Wrote ${out}.`);
  };
}

export const talosconfig = credentials('talosconfig');
export const kubeconfig = credentials('kubeconfig');
