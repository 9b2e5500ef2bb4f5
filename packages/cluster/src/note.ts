// The note beside the bundle. It says where the cluster lives, so that a cluster out of sight is not taken for none.
import { isDeepStrictEqual } from 'node:util';
import { TaloskitError, hasCode, messageOf, type CallOptions } from '@taloskit/core';
import { decodeRecord, encodeRecord, type ClusterRecord } from '@taloskit/engine';
import type { SecretStore } from '@taloskit/secret-store';
import * as z from 'zod';

const FORMAT = 'taloskit-note-1';

const storedNote = z.object({
  format: z.literal(FORMAT),
  cluster: z.string(),
  destroyed: z.boolean(),
  regions: z.record(z.string(), z.object({ provider: z.string(), location: z.string() })),
  source: z.string().optional(),
  record: z.record(z.string(), z.string()).optional(),
});

export interface Note {
  readonly cluster: string;
  /** Set as a destroy begins. */
  readonly destroyed: boolean;
  /** Where it was seen, and has not been taken down since. */
  readonly regions: z.infer<typeof storedNote>['regions'];
  /** The name of the cluster file that applies it. */
  readonly source?: string;
  /** For when the labels that hold it are lost. */
  readonly record?: ClusterRecord;
}

/** One reading of a store's note. */
export interface NoteReading {
  readonly note?: Note;
  /** Something is stored, but it is no whole note. */
  readonly isDamaged?: boolean;
  /** Says that the store cannot hold one. */
  readonly notice?: string;
  /** Gives false if the note has changed since it was read. A store that refuses is reported, not thrown. */
  replace(note: Note, options: CallOptions): Promise<boolean>;
}

const unheld = (cause: string) =>
  `No note of where the cluster lives can be kept, so the wrong credentials could build a twin of it. ${cause}`;

export async function readNote({ note: slot, location }: SecretStore, options: CallOptions): Promise<NoteReading> {
  const without = (cause: string) => ({ notice: unheld(cause), replace: () => Promise.resolve(true) });
  if (!slot) return without(`The store at ${location} has no \`note\`.`);
  let stored;
  try {
    stored = await slot.read(options);
  } catch (error) {
    if (hasCode(error, 'forbidden')) return without(messageOf(error));
    throw error;
  }
  const note = stored && parseNote(stored.value, slot.location);
  return {
    note,
    isDamaged: stored !== undefined && note === undefined,
    async replace(next, call) {
      if (note && isDeepStrictEqual(JSON.parse(formatNote(next)), JSON.parse(formatNote(note)))) return true;
      return slot.write(formatNote(next), { ...call, expected: stored?.version }).catch((error: unknown) => {
        if (hasCode(error, 'aborted')) throw error;
        call.onProgress?.({ type: 'notice', message: unheld(messageOf(error)) });
        return true;
      });
    },
  };
}

function formatNote({ record, ...note }: Note): string {
  return `${JSON.stringify({ format: FORMAT, ...note, record: record && encodeRecord(record) }, undefined, 2)}\n`;
}

function parseNote(text: string, location: string): Note | undefined {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    return undefined;
  }
  const { success, data: note } = storedNote.safeParse(data);
  if (success) return { ...note, record: note.record && decodeRecord(note.record, location) };
  const format = z.object({ format: z.string() }).safeParse(data).data?.format;
  if (format === undefined || format === FORMAT) return undefined;
  throw new TaloskitError(`${location} is in the format ${JSON.stringify(format)}.`, {
    code: 'conflict',
    hint: 'A newer taloskit wrote it; upgrade.',
  });
}
