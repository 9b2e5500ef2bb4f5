import { checkOptions, throwProblems, type LayoutSize, type NetworkLayout } from '@taloskit/core';
import ipaddr from 'ipaddr.js';

export const LAYOUT_SIZES = ['xs', 'sm', 'md', 'lg', 'xl'] as const satisfies readonly LayoutSize[];

export interface NetworkLayoutOptions {
  /** Each size doubles the room for clouds and pods. Default: "md". */
  readonly size?: LayoutSize;
}

/** Kubernetes and Talos accept no wider range for services. */
const WIDEST_SERVICES_PREFIX = 12;

/** Splits a block of 10.0.0.0/8: a quarter for machines, up to a quarter for services, and half for pods. */
export function networkLayout(options: NetworkLayoutOptions = {}): NetworkLayout {
  checkOptions('networkLayout', options, { size: true });
  const { size = 'md' } = options;
  const index = LAYOUT_SIZES.indexOf(size);
  if (index < 0) {
    throwProblems('The network layout', [{ path: 'size', message: `is "${size}"; use ${LAYOUT_SIZES.join(', ')}` }]);
  }
  const prefix = 14 - index;
  const quarter = (n: number, host = 0) => new ipaddr.IPv4([10, n * 2 ** (16 - prefix), 0, host]).toString();
  return {
    size,
    network: '10.0.0.0/8',
    machines: `${quarter(0)}/${prefix}`,
    services: `${quarter(1)}/${Math.max(prefix, WIDEST_SERVICES_PREFIX)}`,
    pods: `${quarter(2)}/${prefix - 1}`,
    clusterDns: quarter(1, 10),
  };
}
