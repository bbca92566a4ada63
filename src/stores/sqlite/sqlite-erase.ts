import type { SqliteConnection } from './sqlite-connection.ts';
import type { Sql } from './sqlite-sql.ts';
import type { Target } from './sqlite-target.ts';

/**
 * Deletes the rows of the target for which `doomed` holds, inside a transaction that may yet be rolled back and
 * tried again. Gives what the policy's field held in each.
 */
export type Erase = (target: Target, doomed: Sql) => unknown[];

export const plainErase =
  (connection: SqliteConnection): Erase =>
  ({ table, field }, { sql, params }) =>
    connection.rows(`DELETE FROM ${table.sql} WHERE ${sql} RETURNING ${field.sql}`, params).map(([time]) => time);

/** Deletes, through `erase` if there is one, and gives only the number of rows. */
export function countErased(connection: SqliteConnection, target: Target, doomed: Sql, erase?: Erase): number {
  if (erase) return erase(target, doomed).length;
  return connection.run(`DELETE FROM ${target.table.sql} WHERE ${doomed.sql}`, doomed.params);
}

/** The condition for one row as it was read: a renewed row no longer meets it. */
export function unchanged({ field, matches }: Target, row: Sql, value: unknown): Sql {
  return { sql: `${row.sql} AND +${field.sql} COLLATE BINARY = ? AND ${matches}`, params: [...row.params, value] };
}
