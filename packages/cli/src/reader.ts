import { spawn } from 'node:child_process';
import { fstatSync } from 'node:fs';

const PROBE_MS = 1000;

/** Runs `work` with a signal that aborts once nobody takes the output, even while there is none to write. */
export async function whileOutputIsRead<T>(work: (unread: AbortSignal) => Promise<T>): Promise<T> {
  const { stdout } = process;
  const unread = new AbortController();
  const abort = () => unread.abort();
  stdout.once('error', abort);
  // Without `bigint`, Node keeps this pipe's stats, and its next `import` stops resolving symbolic links.
  const target = fstatSync(stdout.fd, { bigint: true });
  // An empty write fails on a closed socket, but not on a pipe, which Node cannot poll. GNU tail does, and ends by
  // SIGPIPE. Without it, the next line that is written finds out.
  const timer = target.isSocket() ? setInterval(() => stdout.write(''), PROBE_MS) : undefined;
  const tail = target.isFIFO()
    ? spawn('tail', [`--pid=${process.pid}`, '-f', '/dev/null'], { stdio: ['ignore', 'inherit', 'ignore'] })
    : undefined;
  tail?.on('error', () => undefined).on('exit', (_, signal) => signal === 'SIGPIPE' && abort());
  try {
    return await work(unread.signal);
  } finally {
    clearInterval(timer);
    tail?.kill();
  }
}
