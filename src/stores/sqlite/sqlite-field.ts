import { ShelflifeError } from '../../policy/error.ts';
import { type Affinity, affinityOf } from './sqlite-affinity.ts';
import { findColumn, suggestion, type TableShape } from './sqlite-schema.ts';
import { literal, quote } from './sqlite-sql.ts';

/** A policy's field in one table: a column, or a path into the JSON text of one. */
export interface Field {
  readonly column: string;
  readonly columnSql: string;
  /** The keys inside the column; none for the column itself. */
  readonly path: readonly string[];
  /** Its value. It never raises an error, so an index on it cannot fail the application's writes. */
  readonly sql: string;
  readonly affinity: Affinity;
}

export const jsonPath = (path: readonly string[]): string =>
  literal(`$${path.map((key) => `.${JSON.stringify(key)}`).join('')}`);

/** Calls one of SQLite's JSON functions on a path. Text that is not JSON gives NULL. */
export const jsonAt = (call: 'json_extract' | 'json_type', columnSql: string, path: readonly string[]): string =>
  `CASE WHEN json_valid(${columnSql}) THEN ${call}(${columnSql}, ${jsonPath(path)}) END`;

/** Finds a field. A column whose own name holds the dots comes first. `alias` qualifies the column in SQL. */
export function fieldOf(table: TableShape, name: string, alias?: string): Field {
  const parts = name.split('.');
  // With an empty key it is no path, but a column's name that has a stray dot.
  const [first = '', ...rest] = parts.includes('', 1) ? [name] : parts;
  const whole = findColumn(table.columns, name);
  const column = whole ?? findColumn(table.columns, first);
  if (!column) {
    const names = table.columns.map((one) => one.name);
    throw new ShelflifeError('NO_FIELD', `No record has the field "${name}": "${table.name}" has no such column.`, {
      hint: suggestion(first, names, 'columns'),
    });
  }
  const columnSql = `${alias === undefined ? '' : `${quote(alias)}.`}${quote(column.name)}`;
  const base = { column: column.name, columnSql };
  if (!whole) return { ...base, path: rest, sql: jsonAt('json_extract', columnSql, rest), affinity: 'none' };
  return { ...base, path: [], sql: columnSql, affinity: affinityOf(column.type) };
}
