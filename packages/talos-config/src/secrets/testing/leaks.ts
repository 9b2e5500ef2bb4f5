import { inspect } from 'node:util';

/** What a call throws. */
export function failure(call) {
  try {
    call();
  } catch (error) {
    return error;
  }
  throw new Error('The call did not fail.');
}

/** The long values of a YAML text of which some part shows when `value` is printed. */
export function leaks(value, text: string): string[] {
  const shown = [
    inspect(value, { depth: null, showHidden: true, maxStringLength: null }),
    JSON.stringify(value),
  ].join();
  const values = [...text.matchAll(/: (\S{20,})$/gm)].map((match) => match[1]!);
  return values.filter((secret) => secret.match(/.{16}/g)!.some((piece) => shown.includes(piece)));
}
