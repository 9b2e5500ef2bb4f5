import { createHash } from 'node:crypto';

/** A number in [0, 1) that depends only on the seed and the key, so the order of concurrent calls does not matter. */
export function draw(seed: number, key: string): number {
  return createHash('sha256').update(`${seed} ${key}`).digest().readUInt32BE() / 2 ** 32;
}
