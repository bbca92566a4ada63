import type { DatabaseClock } from '../engine/clock.ts';
import { BATCH_ROWS } from '../engine/gather.ts';
import { ShelflifeError } from '../policy/error.ts';
import { checkedOptions, READ_LATER } from '../policy/options.ts';
import type { RecordCollection } from './record-collection.ts';
import { checkId, fromJson } from './record-input.ts';
import type { Row } from './record-table.ts';
import type { PageOptions, RecordEntry, RecordPage } from './records-api.ts';

const LARGEST_PAGE = 1000;

function liveEntry<T>(collection: RecordCollection, row: Row, now: number): RecordEntry<T> | undefined {
  const deadline = collection.deadlineOf(row);
  if (deadline <= now) return undefined;
  return {
    id: row.id,
    value: fromJson<T>(row.json),
    deadline: Number.isFinite(deadline) ? new Date(deadline) : undefined,
  };
}

export async function readEntry<T>(
  collection: RecordCollection,
  clock: DatabaseClock,
  id: string,
): Promise<RecordEntry<T> | undefined> {
  const row = await collection.table.get(id);
  return row && liveEntry<T>(collection, row, await clock.now());
}

/** Reads on past expired rows until the page is full. */
export async function readPage<T>(
  collection: RecordCollection,
  clock: DatabaseClock,
  options: PageOptions,
): Promise<RecordPage<T>> {
  checkedOptions(options, { after: READ_LATER, limit: READ_LATER });
  let { after, limit = 100 } = options;
  if (after !== undefined) checkId(after);
  if (!Number.isInteger(limit) || limit < 1 || limit > LARGEST_PAGE) {
    throw new ShelflifeError('USAGE', `A page cannot hold ${limit} records.`, {
      hint: `Give a \`limit\` from 1 to ${LARGEST_PAGE}.`,
    });
  }

  const entries: RecordEntry<T>[] = [];
  for (let wanted = limit; ; wanted = Math.min(wanted * 2, BATCH_ROWS)) {
    const rows = await collection.table.page(after, wanted);
    const now = await clock.now();
    for (const row of rows) {
      after = row.id;
      const entry = liveEntry<T>(collection, row, now);
      if (entry) entries.push(entry);
      if (entries.length === limit) return { entries, next: after };
    }
    if (rows.length < wanted) return { entries, next: undefined };
  }
}
