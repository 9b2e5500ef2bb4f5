import { isIPv4 } from 'node:net';
import ipaddr from 'ipaddr.js';
import * as z from 'zod';

export interface Range {
  readonly first: number;
  readonly last: number;
}

export const toNumber = (address: string) => ipaddr.IPv4.parse(address).octets.reduce((sum, x) => sum * 256 + x);
export const toAddress = (value: number) => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');

export function toRange(cidr: string): Range {
  const [address, bits] = ipaddr.IPv4.parseCIDR(cidr);
  const first = toNumber(address.toString());
  return { first, last: first + 2 ** (32 - bits) - 1 };
}

export const size = ({ first, last }: Range) => last - first + 1;
export const contains = (outer: Range, inner: Range) => outer.first <= inner.first && inner.last <= outer.last;
export const overlap = (a: Range, b: Range) => a.first <= b.last && b.first <= a.last;
export const holds = (cidr: string, address: string) => contains(toRange(cidr), toRange(`${address}/32`));

/** Whether it is the given address, or lies in the given IPv6 range. */
export function isWithin(address: string, owned: string): boolean {
  if (!owned.includes('/')) return address === owned;
  return ipaddr.IPv6.isValid(address) && ipaddr.IPv6.parse(address).match(ipaddr.IPv6.parseCIDR(owned));
}

const PRIVATE_RANGES = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'].map(toRange);
export const isPrivate = (range: Range) => PRIVATE_RANGES.some((outer) => contains(outer, range));

export const ipv4 = z.string().refine(isIPv4, 'is not an IPv4 address');
export const cidr = z
  .string()
  .refine(
    (text) => ipaddr.IPv4.isValidCIDRFourPartDecimal(text) && toRange(text).first % size(toRange(text)) === 0,
    'is not an IPv4 range with its host bits clear',
  );

/** The nth public address, from the ranges set aside for documentation and benchmarks. */
export function publicAddress(type: 'ipv4' | 'ipv6', n: number): string {
  if (type === 'ipv6') return `2001:db8:${n.toString(16)}::/64`;
  return n < 255 ? `203.0.113.${n}` : toAddress(toNumber('198.18.0.0') + n - 254);
}
