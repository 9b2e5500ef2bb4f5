import { describeChange, formatDuration, type Change, type ProgressEvent } from '@taloskit/core';
import { createLogUpdate } from 'log-update';
import { noticeLines } from './plan.js';
import { columns, painter } from './text.js';

export interface ProgressDisplay {
  readonly onProgress: (event: ProgressEvent) => void;
  /** Leaves the screen to other output, until the next event. */
  rest(): void;
}

interface ZoneProgress {
  total: number;
  done: number;
  failed: number;
  /** What each running step is doing, the latest news last. */
  readonly running: Map<string, string>;
  /** When its latest step ended. */
  endedAfter?: string;
}

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
/** Without a terminal, a step says what it waits for this often at most. */
const PLAIN_WAIT_MS = 15_000;
const DONE = { create: 'created', update: 'updated', replace: 'replaced', delete: 'deleted', check: 'checked' };

/** Progress on stderr: a live line for each zone on a terminal, plain lines otherwise. */
export function progressDisplay({ debug = false }: { debug?: boolean }): ProgressDisplay {
  const stream = process.stderr;
  const paint = painter(stream);
  const startedAt = Date.now();
  const elapsed = () => formatDuration(Date.now() - startedAt);
  const live = stream.isTTY && process.env.TERM !== 'dumb' ? liveZones(elapsed) : undefined;
  const write = (line: string) => {
    live?.clear();
    stream.write(`${line}\n`);
  };
  const lastSaid = new Map<string | undefined, number>();
  const plain = (change: Change | undefined, text: string) =>
    write(`[${elapsed()}] ${change?.zone ? `${change.zone}: ` : ''}${text}`);

  return {
    rest: () => live?.rest(),
    onProgress(event) {
      if (event.type === 'notice') write(noticeLines([event.message], paint).join());
      else if (event.type === 'debug') {
        if (debug) write(paint('dim', `debug: ${event.message}`));
      } else if (live) live.update(event);
      else if (event.type === 'finished')
        plain(event.change, `${DONE[event.change.action]} ${event.change.kind} ${event.change.name}`);
      else if (event.type === 'failed') plain(event.change, `could not ${describeChange(event.change)}`);
      else if (event.type === 'started' && event.change.impact)
        plain(event.change, `starting to ${describeChange(event.change)}`);
      else if (event.type === 'waiting' && Date.now() - (lastSaid.get(event.change?.zone) ?? 0) > PLAIN_WAIT_MS) {
        lastSaid.set(event.change?.zone, Date.now());
        plain(event.change, `waiting for ${event.message}`);
      }
    },
  };
}

function liveZones(elapsed: () => string) {
  const stream = process.stderr;
  const paint = painter(stream);
  const draw = createLogUpdate(stream, { showCursor: true });
  const zones = new Map<string, ZoneProgress>();
  let timer: NodeJS.Timeout | undefined;

  const zoneOf = (change?: Change): ZoneProgress => {
    const name = change?.zone ?? 'whole cluster';
    const zone = zones.get(name) ?? { total: 0, done: 0, failed: 0, running: new Map() };
    zones.set(name, zone);
    return zone;
  };

  function frame(isFinal = false): string {
    const spinner = isFinal ? '·' : (SPINNER[Math.floor(Date.now() / FRAME_MS) % SPINNER.length] ?? '');
    const all = [...zones].sort(([a], [b]) => Number(a.includes(' ')) - Number(b.includes(' ')) || a.localeCompare(b));
    const rows = all.map(([name, { total, done, failed, running, endedAfter }]) => {
      const isDone = done === total && total > 0;
      const mark = failed > 0 ? paint('red', '✖') : isDone ? paint('green', '✔') : paint('cyan', spinner);
      const time = (running.size === 0 && (isDone || failed > 0) ? endedAfter : undefined) ?? elapsed();
      return {
        cells: [`${mark} ${name}`, total > 0 ? `${done}/${total}` : '', time],
        news: isFinal ? '' : ([...running.values()].at(-1) ?? ''),
      };
    });
    const lines = columns(rows.map(({ cells }) => cells));
    const room =
      stream.columns -
      Math.max(...rows.map(({ cells }) => cells.slice(1).join('  ').length)) -
      Math.max(...all.map(([name]) => name.length)) -
      10;
    const padded = columns(
      rows.map(({ news }, index) => [
        lines[index] ?? '',
        paint('dim', news.replaceAll('\n', ' ').slice(0, Math.max(room, 0))),
      ]),
    );
    return padded.slice(0, isFinal ? undefined : Math.max(stream.rows - 2, 1)).join('\n');
  }

  return {
    clear: () => draw.clear(),
    update(event: Exclude<ProgressEvent, { type: 'notice' | 'debug' }>) {
      timer ??= setInterval(() => draw(frame()), FRAME_MS).unref();
      if (event.type === 'scheduled') {
        for (const change of event.changes) zoneOf(change).total++;
        return;
      }
      const zone = zoneOf(event.change);
      const id = event.change?.id ?? '';
      zone.running.delete(id);
      if (event.type === 'started') zone.running.set(id, describeChange(event.change));
      else if (event.type === 'waiting') zone.running.set(id, `waiting for ${event.message}`);
      else {
        zone[event.type === 'finished' ? 'done' : 'failed']++;
        zone.endedAfter = elapsed();
      }
    },
    rest() {
      clearInterval(timer);
      timer = undefined;
      if ([...zones.values()].some(({ total }) => total > 0)) draw(frame(true));
      else draw.clear();
      draw.done();
      zones.clear();
    },
  };
}
