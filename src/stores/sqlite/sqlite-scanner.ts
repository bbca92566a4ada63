import type { Candidate, Scanner } from '../../engine/scanning.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { countErased, type Erase, unchanged } from './sqlite-erase.ts';
import { isRefusal } from './sqlite-errors.ts';
import { writeInTurn } from './sqlite-pace.ts';
import { allOf } from './sqlite-sql.ts';
import { targetOf } from './sqlite-target.ts';
import { firstOf, keyList, routeOf, type Walk } from './sqlite-walk.ts';

export type { Erase } from './sqlite-erase.ts';

export interface ScannedRow extends Candidate {
  readonly walk: Walk;
  /** The value, whether it matches `where`, the table's key, and then the walk's keys. */
  readonly cells: readonly unknown[];
}

export interface RowScanner extends Scanner<ScannedRow> {
  /** Expired rows that a foreign key or a trigger would not let go, and what SQLite said of the last. */
  readonly refused: { count: number; reason: string };
}

const ROWS_AT_ONCE = 1000;

/** Reads and deletes row by row. Without an index, any range gives all the rows of the table. */
export function rowScanner(connection: SqliteConnection, policy: FieldPolicy, erase?: Erase): RowScanner {
  const refused = { count: 0, reason: '' };

  /** Deletes the first of the rows, for as long as a turn lasts. */
  function eraseSome(
    rows: readonly ScannedRow[],
    hasTime: () => boolean,
  ): { gone: ScannedRow[]; done: number; ignored: number } {
    const target = targetOf(connection, policy);
    const { key, sql: table } = target.table;
    const byKey = allOf(key.map(({ sql }) => `${sql} = ?`));
    const { sql } = unchanged(target, { sql: byKey, params: [] }, undefined);
    const result = { gone: [] as ScannedRow[], done: 0, ignored: 0 };
    for (const row of rows) {
      const params = [...row.cells.slice(2, 2 + key.length), row.value];
      if (countErased(connection, target, { sql, params }, erase) > 0) result.gone.push(row);
      else if (connection.value(`SELECT 1 FROM ${table} WHERE ${sql}`, params)) result.ignored++;
      if (++result.done % 8 === 0 && !hasTime()) break;
    }
    return result;
  }

  return {
    refused,

    async scan(range, after, limit) {
      const found: ScannedRow[] = [];
      for (let more = true; more && found.length < limit; ) {
        const page = await connection.read(() => {
          const { table, field, matches, index, walk } = targetOf(connection, policy);
          const last = found.at(-1) ?? after;
          // If an index has come or gone since, the place means nothing in the new order.
          const place = last?.walk.source === walk.source ? last.cells.slice(2 + table.key.length) : undefined;
          const columns = `${field.sql}, ${index ? 1 : matches}, ${keyList(table.key)}, ${keyList(walk.keys)}`;
          const wanted = Math.min(limit - found.length, ROWS_AT_ONCE);
          const rows: ScannedRow[] = [];
          for (const leg of routeOf(walk, index && range, place)) {
            const { sql, params } = firstOf(walk, leg, wanted - rows.length);
            for (const cells of connection.rows(`SELECT ${columns} ${sql}`, params)) {
              rows.push({ value: cells[0], excluded: !cells[1], walk, cells });
            }
          }
          more = rows.length === wanted;
          return rows;
        });
        found.push(...page);
      }
      return found;
    },

    async remove(rows) {
      const removed: ScannedRow[] = [];
      // A deferred foreign key fails only the commit, so a refused row is found by halving the transaction.
      for (let start = 0, size = rows.length; start < rows.length; ) {
        const some = rows.slice(start, start + size);
        try {
          const { gone, done, ignored } = await writeInTurn(connection, (hasTime) => eraseSome(some, hasTime));
          for (const row of gone) removed.push(row);
          if (ignored > 0) Object.assign(refused, { count: refused.count + ignored, reason: 'a trigger skips them' });
          start += done;
          size = done * 2;
        } catch (error) {
          if (!isRefusal(error)) throw error;
          size = Math.ceil(some.length / 2);
          if (some.length > 1) continue;
          Object.assign(refused, { count: refused.count + 1, reason: ((error as Error).cause as Error).message });
          start++;
        }
      }
      return removed;
    },
  };
}
