import { isIPv4 } from 'node:net';
import { group, keepEmpty, list, replaced, required, section, where } from './field.js';
import { overlap, rangesOf, timespan, withoutHostBits } from './formats.js';
import { distinct, eachItem, forbids, has, inside, mustBe, oneOf, refuse, when } from './rule.js';
import { address, bool, name, plainBool, requiredText, subnet, text, texts, uint8, uint32 } from './scalars.js';
import { asList, valueAt, type Value } from './value.js';

const neighbor = group({
  address,
  link: text,
  peerASN: uint32,
  localASN: uint32,
  passive: plainBool,
  holdTime: timespan,
  bfd: section({ transmitInterval: timespan, receiveInterval: timespan, detectMultiplier: uint8 }),
});

function prefixesOverlap(imports: Value): boolean {
  const ranges = asList(imports).flatMap((item) => rangesOf(valueAt(item, 'prefixes')));
  return ranges.some((range, index) => overlap([range], ranges.slice(0, index)));
}

const importRoutes = where(
  list(group({ bgpInstance: requiredText, prefixes: required(keepEmpty(list(where(subnet, withoutHostBits)))) })),
  distinct('bgpInstance', 'bgpInstance'),
  refuse('', prefixesOverlap, 'has prefixes that overlap; narrow or remove one'),
);

const importsItself = (instance: Value) =>
  asList(valueAt(instance, 'importRoutes')).some((item) => valueAt(item, 'bgpInstance') === valueAt(instance, 'name'));

export const bgp = where(
  group({
    name,
    vrf: text,
    localASN: required(keepEmpty(uint32)),
    routerID: where(address, mustBe('an IPv4 address', isIPv4)),
    routeSource: address,
    advertise: replaced(texts),
    multipath: bool,
    maxPaths: uint8,
    installRoutes: bool,
    importRoutes: replaced(importRoutes),
    neighbors: replaced(
      where(list(where(neighbor, oneOf('address', 'link'))), distinct('address or link', 'address', 'link')),
    ),
  }),
  refuse('importRoutes', importsItself, 'names its own instance; import from another'),
  when(has('vrf'), inside('neighbors', eachItem(forbids('in a vrf', 'bfd')))),
);
