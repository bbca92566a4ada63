import { setImmediate } from 'node:timers';
import type { ErrorCode } from '../policy/error.ts';
import type { Extension, RecordTable, Row } from './record-table.ts';

/** With more, one write to the Realtime Database could trigger more Cloud Functions than is allowed. */
export const BATCH_ROWS = 500;
/** In characters of JSON, each of up to three bytes. */
const BATCH_LENGTH = 2_000_000;
/** Failures that may be the fault of one record. */
const OWN_FAULTS = new Set<ErrorCode>(['FORMAT', 'STORE', 'TOO_BIG', 'USAGE']);

/** Cuts a list into batches that every store takes in one request. */
export function* batches<T>(items: readonly T[], lengthOf: (item: T) => number = () => 0): Generator<T[]> {
  let batch: T[] = [];
  let length = 0;
  for (const item of items) {
    length += lengthOf(item);
    if (batch.length === BATCH_ROWS || length > BATCH_LENGTH) {
      yield batch;
      [batch, length] = [[], lengthOf(item)];
    }
    batch.push(item);
  }
  if (batch.length > 0) yield batch;
}

/** Of rows with the same id, the last. */
export const distinct = (rows: readonly Row[]): Row[] => [...new Map(rows.map((row) => [row.id, row])).values()];

/** Touches with the same lifetime, sent together, all take the times of the latest: a store can make them as one. */
function aligned(changes: readonly Extension[]): Extension[] {
  const lifetimeOf = ({ above, time }: Extension): number => Number(time) - Number(above);
  const latest = new Map(changes.map((change) => [lifetimeOf(change), change]));
  return changes.map((change) => ({ ...(latest.get(lifetimeOf(change)) as Extension), id: change.id }));
}

/** Makes one request of the calls that come in one turn of the event loop. */
function gather<In, Out>(
  send: (inputs: In[]) => Promise<readonly Out[]>,
  lengthOf: (input: In) => number = () => 0,
): (input: In) => Promise<Out> {
  type Call = { input: In; resolve(output: Out): void; reject(error: unknown): void };
  const waiting: Call[] = [];

  async function settle(calls: Call[]): Promise<void> {
    try {
      const outputs = await send(calls.map(({ input }) => input));
      for (const [place, call] of calls.entries()) call.resolve(outputs[place] as Out);
    } catch (error) {
      const alone = calls.length > 1 && OWN_FAULTS.has((error as { code: ErrorCode }).code);
      for (const call of calls) alone ? void settle([call]) : call.reject(error);
    }
  }

  function flush(): void {
    for (const calls of batches(waiting.splice(0), ({ input }) => lengthOf(input))) void settle(calls);
  }

  return (input) =>
    new Promise((resolve, reject) => {
      if (waiting.push({ input, resolve, reject }) === 1) setImmediate(flush);
    });
}

/** The same table, on which concurrent calls for single records share a round trip. */
export function gathered(table: RecordTable): RecordTable {
  if (table.local) return table;
  const extend = table.extend?.bind(table);
  const putOne = gather<Row, void>(
    (rows) => table.put(distinct(rows)).then(() => []),
    (row) => row.json.length,
  );
  const extendOne =
    extend &&
    gather<Extension, boolean>(async (changes) => {
      const all = await extend(aligned(changes));
      return changes.map(() => all);
    });

  return {
    ensure: () => table.ensure(),
    nativeId: (id) => table.nativeId(id),
    getMany: (ids) => table.getMany(ids),
    swap: (id, expected, next) => table.swap(id, expected, next),
    page: (after, limit) => table.page(after, limit),
    get: gather(async (ids: string[]) => (ids.length === 1 ? [await table.get(ids[0] as string)] : table.getMany(ids))),
    put: (rows) => (rows.length === 1 ? putOne(rows[0] as Row) : table.put(rows)),
    extend: extendOne && (async (changes) => !(await Promise.all(changes.map(extendOne))).includes(false)),
  };
}
