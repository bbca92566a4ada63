import { MINUTE } from '../../policy/duration.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { batches, type Item, sizeOf } from './entry.ts';
import type { ExpiredRecord, ExpireHandler } from './outbox.ts';
import { type Codec, ENTRY_BYTES } from './outbox-store.ts';

const BATCH = 100;
/** Enough to halve a batch down to one record and try a few. Beyond it the receiver is likely down. */
const MOST_FAILURES_IN_A_ROW = 12;
const HANDLER_TIMEOUT = 5 * MINUTE;
const WAIT_AT_STOP = 5000;

/** A handler or a webhook. */
export interface Receiver {
  readonly stage: 'webhook' | 'handler';
  readonly batchBytes: number;
  /** Rejects with a ShelflifeError, which is `transient` if the records cannot be to blame. */
  send(items: readonly Item[], stop: AbortSignal): Promise<void>;
}

export interface Offered {
  readonly taken: Item[];
  /** Those that failed in a batch of their own, and why. */
  readonly refused: Map<Item, ShelflifeError>;
  error?: ShelflifeError;
}

/** Sends items in batches, and halves a batch that fails until the records at fault stand alone. */
export async function offer(receiver: Receiver, items: readonly Item[], stop: AbortSignal): Promise<Offered> {
  const offered: Offered = { taken: [], refused: new Map() };
  const failures = (item: Item): number => item.failures ?? 0;
  // Those that have failed before go last and alone, so they can hold up no other.
  const suspects = items.filter(failures).sort((a, b) => failures(a) - failures(b));
  const fresh = items.filter((item) => !failures(item));
  const left = [...batches(fresh, sizeOf, receiver.batchBytes, BATCH), ...suspects.map((item) => [item])];
  for (let inARow = 0; left[0] && inARow < MOST_FAILURES_IN_A_ROW && !stop.aborted; ) {
    const batch = left.shift() as Item[];
    try {
      await receiver.send(batch, stop);
      offered.taken.push(...batch);
      inARow = 0;
    } catch (thrown) {
      if (stop.aborted) break;
      offered.error = thrown as ShelflifeError;
      if (offered.error.transient) break;
      inARow++;
      const half = batch.length >> 1;
      if (half > 0) left.unshift(batch.slice(0, half), batch.slice(half));
      else offered.refused.set(batch[0] as Item, offered.error);
    }
  }
  return offered;
}

/** Runs `work`, and gives up on it after `ms`, or a few seconds after `stop`. */
export async function inTime<T>(ms: number, stop: AbortSignal, work: (late: AbortSignal) => Promise<T>): Promise<T> {
  const late = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  const allow = (time: number): void => {
    timers.push(setTimeout(() => late.abort(new Error(`no answer in ${time / 1000} s`)), time));
  };
  const hurry = (): void => allow(WAIT_AT_STOP);
  allow(stop.aborted ? WAIT_AT_STOP : ms);
  stop.addEventListener('abort', hurry);
  try {
    const givenUp = new Promise<never>((_, reject) => {
      late.signal.addEventListener('abort', () => reject(late.signal.reason));
    });
    return await Promise.race([givenUp, work(late.signal)]);
  } finally {
    stop.removeEventListener('abort', hurry);
    for (const timer of timers) clearTimeout(timer);
  }
}

/** An event without the record's data. */
export function eventOf({ eventId, id, collection, deadline, uncertain }: Item): Omit<ExpiredRecord, 'data'> {
  return { eventId, id, collection, deadline: new Date(deadline), uncertain: uncertain ?? false };
}

/** All of a policy's handlers, in turn. Each gets its own copy of the records. */
export function handlerReceiver(policy: string, handlers: readonly ExpireHandler[], codec: Codec): Receiver {
  const toRecord = (item: Item): ExpiredRecord => ({ ...eventOf(item), data: codec.decode(item) as never });
  return {
    stage: 'handler',
    batchBytes: ENTRY_BYTES,
    async send(items, stop) {
      try {
        for (const handler of handlers) await inTime(HANDLER_TIMEOUT, stop, async () => handler(items.map(toRecord)));
      } catch (cause) {
        const why = cause instanceof Error ? cause.message : String(cause);
        throw new ShelflifeError('DELIVERY', `The onExpire handler of "${policy}" failed: ${why}`, {
          hint: 'The records are safe in the outbox, and are tried again.',
          cause,
        });
      }
    },
  };
}
