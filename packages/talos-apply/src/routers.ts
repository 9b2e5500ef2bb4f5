// A router answers nothing from outside, and its cloud calls it running after a crash. So the nodes behind it are asked.
import type { CallOptions } from '@taloskit/core';
import { faultOf, retryRead } from './etcd.js';
import type { Fleet, NodeRef } from './fleet.js';

/** Talos's default, and one of another operator. */
const TIME_SERVERS = ['time.cloudflare.com', 'time.aws.com'] as const;

export const NO_EGRESS = 'it passes no traffic: the nodes behind it cannot reach the internet';

/** Whether the nodes, all of one zone, reach the internet. Undefined if none could try. One call, if all is well. */
export async function passesTraffic(
  fleet: Fleet,
  [first, second]: readonly NodeRef[],
  options: CallOptions,
): Promise<boolean | undefined> {
  const ask = async (node: NodeRef | undefined, server: string) =>
    node &&
    retryRead(() => fleet.talos(node).reachesTimeServer(server, options), options).catch(
      (error: unknown) => void faultOf(options)(error),
    );
  const answer = await ask(first, TIME_SERVERS[0]);
  if (answer) return true;
  // One lost packet, one time server or one node with a bad route proves nothing of the router.
  const others = await Promise.all([ask(first, TIME_SERVERS[1]), ask(second, TIME_SERVERS[0])]);
  if (others.includes(true)) return true;
  return [answer, ...others].filter((each) => each === false).length > 1 ? false : undefined;
}
