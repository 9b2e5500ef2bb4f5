// Talos's own firewall. Loopback and the KubeSpan link never pass through it.
import type { MachineConfig } from '../config/machine-config.js';
import { listAt, textAt, textsAt, type Data } from '../data.js';
import { inRange } from './addresses.js';

interface Flow {
  readonly protocol: 'tcp' | 'udp';
  readonly port: number;
  readonly source: string;
  /** The node has sent packets the other way, so connection tracking knows the flow. */
  readonly tracked?: boolean;
}

function selects(rule: Data, { protocol, port }: Flow): boolean {
  const holdsPort = (range: string) => {
    const bounds = range.split('-').map(Number);
    return Math.min(...bounds) <= port && port <= Math.max(...bounds);
  };
  return textAt(rule, 'portSelector.protocol') === protocol && textsAt(rule, 'portSelector.ports').some(holdsPort);
}

function lists(rule: Data, source: string): boolean {
  const isIn = (key: string) => listAt(rule, 'ingress').some((entry) => inRange(source, textAt(entry, key) ?? ''));
  return isIn('subnet') && !isIn('except');
}

/** Under `block`, rules accept the sources that they list. Under `accept`, they drop the sources that they do not. */
export function passesIngress(config: MachineConfig | undefined, flow: Flow): boolean {
  if (!config) return true;
  const rules = config
    .derive('ingress rules', () => config.documents.filter(({ kind }) => kind === 'NetworkRuleConfig'))
    .filter((rule) => selects(rule, flow));
  const blocks = config.derive('ingress', () => config.document('NetworkDefaultActionConfig')?.ingress === 'block');
  if (!blocks) return rules.every((rule) => lists(rule, flow.source));
  return flow.tracked === true || rules.some((rule) => lists(rule, flow.source));
}
