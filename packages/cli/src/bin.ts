#!/usr/bin/env -S node --
// Without the `--`, Node takes the sandbox's --env-file for its own, and stops as the file is not there yet.
import { program } from './program.js';

const streams = [process.stdout, process.stderr];
// A closed pipe, as after `| head`, must not stop a run half way.
for (const stream of streams) stream.on('error', () => undefined);

void program()
  .parseAsync()
  // gRPC cannot cancel a connection that nobody answers, which would keep the process alive for minutes.
  .then(() => Promise.all(streams.map((stream) => new Promise((flushed) => stream.write('', flushed)))))
  .then(() => process.exit());
