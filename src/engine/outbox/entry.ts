import { randomBytes } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { ShelflifeError } from '../../policy/error.ts';
import { ENTRY_BYTES, type Entry, type Version } from './outbox-store.ts';

export type Stage = 'archive' | 'cascade' | 'webhook' | 'handler';

/** A removed record in the outbox. */
export interface Item extends Version {
  readonly eventId: string;
  readonly deadline: number;
  readonly removedAt: number;
  /** Of a child: the expired record that it went with, and the collection and foreign key of each link down to it. */
  readonly root?: { readonly eventId: string; readonly collection: string; readonly id: string } | undefined;
  readonly via?: readonly string[] | undefined;
  /** Of a child's child: the event of the record that it points at. */
  readonly under?: string | undefined;
  uncertain?: true | undefined;
  done?: readonly Stage[];
  /** How often it has failed by itself, and why it last did. */
  failures?: number;
  error?: string;
}

/**
 * - `moving`: an intent. The records may or may not have been deleted.
 * - `ready`: deleted, and to be delivered.
 * - `unhandled`: all is done but the handler, which the courier lacked.
 * - `parked`: waits for `shelflife retry`.
 */
export type EntryState = 'moving' | 'ready' | 'unhandled' | 'parked';

export interface Head {
  readonly id: string;
  readonly state: EntryState;
  /** When it was written, by the database's clock. A copy with its original's time would look abandoned half way. */
  readonly at: number;
  readonly count: number;
  /** The size of the records, and of the compressed body. */
  readonly size: number;
  readonly bytes: number;
  /** The process that is seeing to it, which raises `beat` while that takes long. */
  readonly holder?: string | undefined;
  readonly beat?: number | undefined;
}

const VERSION = 1;
let made = 0;

export function writeHead({ state, at, count, size, bytes, holder, beat }: Head): string {
  return JSON.stringify({ v: VERSION, state, at, count, size, bytes, holder, beat });
}

function unreadable(id: string, why: string, hint: string, cause?: unknown): ShelflifeError {
  return new ShelflifeError('FORMAT', `The outbox entry ${id} ${why}.`, { hint, cause });
}

function intact<T>(id: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw unreadable(id, 'is damaged', 'Bring it back from a backup, or delete it.', cause);
  }
}

export function readHead(id: string, text: string): Head {
  const { v, ...head } = intact(id, () => ({ ...JSON.parse(text) }) as Head & { v: unknown });
  if (v !== VERSION) throw unreadable(id, `has format version ${v}`, 'Upgrade shelflife.');
  return { ...head, id };
}

export const sizeOf = ({ data, raw }: Version): number => data.length + (raw?.length ?? 0);

/** Each item is two lines, so that its data is never parsed on the way. Ids sort by age. */
export function toEntry(items: readonly Item[], state: EntryState, at: number, holder: string | undefined): Entry {
  const text = items.map(({ data, ...rest }) => `${JSON.stringify(rest)}\n${data}`).join('\n');
  const body = gzipSync(text, { level: 1 });
  const digits = (number: number, width: number): string => number.toString(36).padStart(width, '0');
  const id = `e${digits(at, 9)}${digits(made++ % 36 ** 5, 5)}${randomBytes(6).toString('hex')}`;
  const head = writeHead({ id, state, at, count: items.length, size: text.length, bytes: body.length, holder });
  return { id, head, body };
}

export function toItems(id: string, body: Buffer): Item[] {
  return intact(id, () => {
    const lines = gunzipSync(body).toString().split('\n');
    return Array.from({ length: lines.length / 2 }, (_, index) => {
      const item = JSON.parse(lines[2 * index] as string);
      item.data = lines[2 * index + 1];
      return item as Item;
    });
  });
}

/** Runs of at most `count` things and about `bytes`. A thing that is larger goes by itself. */
export function* batches<T>(
  things: Iterable<T>,
  size: (thing: T) => number,
  bytes = ENTRY_BYTES,
  count = Number.POSITIVE_INFINITY,
): Generator<T[]> {
  let batch: T[] = [];
  let total = 0;
  for (const thing of things) {
    const own = size(thing);
    if (batch.length >= count || (batch.length > 0 && total + own > bytes)) {
      yield batch;
      [batch, total] = [[], 0];
    }
    batch.push(thing);
    total += own;
  }
  if (batch.length > 0) yield batch;
}

export const chunks = <T>(things: Iterable<T>, count: number): Generator<T[]> => batches(things, () => 0, 0, count);

/** A body in pieces that a store can hold. */
export function partsOf(body: Buffer, bytes: number): Buffer[] {
  return Array.from({ length: Math.ceil(body.length / bytes) }, (_, n) => body.subarray(n * bytes, (n + 1) * bytes));
}
