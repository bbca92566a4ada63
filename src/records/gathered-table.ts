import { gather } from '../engine/gather.ts';
import type { Extension, RecordTable, Row } from './record-table.ts';

/** Of rows with the same id, the last. */
export const distinct = (rows: readonly Row[]): Row[] => [...new Map(rows.map((row) => [row.id, row])).values()];

/** Touches with the same lifetime, sent together, all take the times of the latest: a store can make them as one. */
function aligned(changes: readonly Extension[]): Extension[] {
  const lifetimeOf = ({ above, time }: Extension): number => Number(time) - Number(above);
  const latest = new Map(changes.map((change) => [lifetimeOf(change), change]));
  return changes.map((change) => ({ ...(latest.get(lifetimeOf(change)) as Extension), id: change.id }));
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
