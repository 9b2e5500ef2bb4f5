// Part of the bin, so it imports nothing but Node's own modules.
import { fstatSync, writeFileSync } from 'node:fs';

/** Output that is lost ends the command with status 1, but never stops a run half way. */
export function guardOutput(): void {
  const { stdout, stderr } = process;
  let failure: NodeJS.ErrnoException | undefined;
  stdout.on('error', (error: Error) => (failure ??= error));
  stderr.on('error', () => undefined);

  // Without `bigint`, Node keeps this pipe's stats, and its next `import` stops resolving symbolic links.
  const target = fstatSync(stdout.fd, { bigint: true });
  if (target.isFile() || (target.isCharacterDevice() && !stdout.isTTY)) {
    // Node's own stream for files takes a short write for a whole one.
    stdout._write = (chunk: Buffer, _, done) => {
      try {
        writeFileSync(stdout.fd, chunk);
        done();
      } catch (error) {
        done((failure ??= error as Error));
      }
    };
  }

  process.on('exit', () => {
    if (!failure) return;
    process.exitCode = 1;
    // A reader that has left, as `head` does, needs no telling.
    if (failure.code !== 'EPIPE') stderr.write(`Error: The output is incomplete: ${failure.message}.\n`);
  });
}

/** Waits until all output has been taken, or has failed. */
export async function flushOutput(): Promise<void> {
  const waiting = [process.stdout, process.stderr].filter(({ writableLength }) => writableLength > 0);
  await Promise.all(waiting.map((stream) => new Promise((flushed) => stream.write('', flushed))));
  await new Promise(setImmediate);
}
