import { isDeepStrictEqual } from 'node:util';
import { omit } from 'es-toolkit/object/omit';
import { documentOf, setting } from '../documents/config.js';
import { MAIN } from '../fields/table.js';
import { asList, asMapping, withValue } from '../fields/value.js';
import { rewritten } from './edit.js';
import { readLive } from './read-live.js';

/** KubeSpan gives each node a unique local IPv6 address, with a prefix that follows from the cluster's id. */
export const KUBESPAN_ADDRESSES = 'fd00::/8';

/** `wanted` without the setting that has etcd listen on KubeSpan too, if `live` is from before it. Else `wanted` itself. */
export function withoutMeshListening(wanted: string, live: string): string {
  const config = readLive(wanted);
  const etcd = asMapping(setting(config, 'cluster.etcd'));
  const isOurs = isDeepStrictEqual(etcd.listenSubnets, [...asList(etcd.advertisedSubnets), KUBESPAN_ADDRESSES]);
  if (!isOurs || asList(setting(readLive(live), 'cluster.etcd.listenSubnets')).length > 0) return wanted;
  const body = withValue(config.get(MAIN)?.body, ['cluster', 'etcd'], omit(etcd, ['listenSubnets']));
  return rewritten(wanted, new Map(config).set(MAIN, documentOf(MAIN, body)));
}
