import { stripVTControlCharacters } from 'node:util';
import { MASK, isRecord } from '@taloskit/core';
import { withoutConfigValues } from '@taloskit/talos-client';

const LONGEST = 300;
/** Severity, date, time, thread and source line, which differ at every start. */
const KLOG_HEADER = /^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] /;
/** What a config does not hold, or holds only as part of a value: bootstrap tokens, keys, and passwords in URLs. */
const SECRET_SHAPES = /\b[a-z\d]{6}\.[a-z\d]{16}\b|[\w+=-]{32,}|(?<=:\/\/)[^\s/]+(?=@)|(?<=\b(?:Bearer|Basic) )\S+/g;

/** The last line of a log, fit for a terminal and with no value of the node's config in it. */
export function lastLogLine(log: string, config: string): string | undefined {
  const line = log.split('\n').findLast((each) => each.trim() !== '');
  if (line === undefined) return undefined;
  // First, since an escape in the middle of a secret would hide it from the masks.
  const plain = stripVTControlCharacters(messageIn(line)).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, ' ');
  const safe = withoutConfigValues(plain, config).replace(SECRET_SHAPES, MASK).trim();
  return safe.length > LONGEST ? `${safe.slice(0, LONGEST)}...` : safe;
}

/** The kubelet logs JSON once it has read its config, and klog's text before. */
function messageIn(line: string): string {
  try {
    const entry: unknown = JSON.parse(line);
    const parts = isRecord(entry) ? [entry.msg, entry.err].filter((part) => typeof part === 'string') : [];
    return parts.length > 0 ? parts.join(': ') : line;
  } catch {
    return line.replace(KLOG_HEADER, '');
  }
}
