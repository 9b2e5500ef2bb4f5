import { TaloskitError, UnfinishedError, messageOf } from '@taloskit/core';
import * as commands from './commands/index.js';
import { progressDisplay } from './display/progress.js';
import { painter } from './display/text.js';
import type { Flags } from './invocation.js';

export async function runCommand(name: keyof typeof commands, args: readonly string[], flags: Flags): Promise<void> {
  const progress = progressDisplay(flags);
  const interruption = new AbortController();
  const interrupt = () => {
    if (interruption.signal.aborted) process.exit(1);
    interruption.abort();
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  const print = (data: unknown, text: () => string) => {
    progress.rest();
    process.stdout.write(flags.json ? `${JSON.stringify(data, undefined, 2)}\n` : `${text().trimEnd()}\n`);
  };
  try {
    await commands[name]({
      args,
      flags,
      progress,
      print,
      call: { signal: interruption.signal, onProgress: progress.onProgress },
    });
  } catch (error) {
    progress.rest();
    report(error, flags);
    process.exitCode = 1;
  } finally {
    progress.rest();
    // Cancels whatever a failure left in flight, so that the process can end.
    interruption.abort();
  }
}

function report(error: unknown, { json, debug }: Flags): void {
  const known = error instanceof TaloskitError ? error : undefined;
  const message = messageOf(error);
  const hint = known ? known.hint : 'This is a fault in taloskit. Run again with --debug, and report what it prints.';
  const stack = debug && error instanceof Error ? error.stack : undefined;
  const paint = painter(process.stderr);
  process.stderr.write([`${paint('red', 'Error:')} ${message}`, hint, stack].filter(Boolean).join('\n') + '\n');
  if (!json) return;
  const unfinished = error instanceof UnfinishedError ? error.unfinished : undefined;
  const data = { error: { code: known?.code ?? 'internal', message, hint, problems: known?.problems, unfinished } };
  process.stdout.write(`${JSON.stringify(data, undefined, 2)}\n`);
}
