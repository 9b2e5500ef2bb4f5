#!/usr/bin/env node
import { program } from './program.js';

// A closed pipe, as after `| head`, must not stop a run half way.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

await program().parseAsync();
