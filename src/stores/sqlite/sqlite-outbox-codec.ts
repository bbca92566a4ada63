import { hash } from 'node:crypto';
import { withJson } from '../../engine/outbox/json-record.ts';
import type { Codec, Ref, Version } from '../../engine/outbox/outbox-store.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { jsonPath } from './sqlite-field.ts';
import { findColumn, showId, type TableShape, toId } from './sqlite-schema.ts';
import { allOf, bindable, foldName, narrowed, quote, type Sql } from './sqlite-sql.ts';

/** A value as JSON. A whole number is an INTEGER and a fraction a REAL; what that leaves out is tagged. */
export type Cell = string | number | null | { $integer?: string; $real?: string; $blob?: string; $text?: string };
export type Cells = Record<string, Cell>;

function toCell(value: unknown): Cell {
  if (typeof value === 'bigint') return narrowed(value) === value ? { $integer: String(value) } : Number(value);
  if (Buffer.isBuffer(value)) return { $blob: value.toString('base64') };
  if (typeof value !== 'number' || (Number.isFinite(value) && !Number.isInteger(value))) return value as Cell;
  return { $real: Object.is(value, -0) ? '-0' : String(value) };
}

/** What the driver would have read, with integers as bigints. */
export function fromCell(cell: Cell): unknown {
  if (typeof cell !== 'object' || cell === null) return bindable(cell);
  if (cell.$integer !== undefined) return BigInt(cell.$integer);
  if (cell.$real !== undefined) return Number(cell.$real);
  const bytes = Buffer.from(cell.$blob ?? cell.$text ?? '', 'base64');
  return cell.$text === undefined ? bytes : bytes.toString();
}

/** A cell in SQL. Text that is not UTF-8 goes as its bytes. */
export function cellSql(cell: Cell): Sql {
  const bytes = typeof cell === 'object' ? cell?.$text : undefined;
  return bytes === undefined
    ? { sql: '?', params: [fromCell(cell)] }
    : { sql: 'CAST(? AS TEXT)', params: [Buffer.from(bytes, 'base64')] };
}

/** What a version's `key` holds: the primary key, or else the rowid and a hash that tells apart rows that reuse it. */
export type Key = { readonly id: Cells } | { readonly rowid: Cell; readonly sum: string };

export const hasPrimaryKey = (table: TableShape): boolean => findColumn(table.columns, table.id[0] ?? '') !== undefined;

/** A row by the values of its table's `id` columns. */
export function refOfRow(table: TableShape, values: readonly unknown[]): Ref {
  const id = Object.fromEntries(table.id.map((name, place) => [name, toCell(values[place])]));
  return { collection: table.name, id: showId(toId(values)), key: JSON.stringify({ id }) };
}

export function byKey(table: TableShape, key: Key): Sql {
  if ('rowid' in key) return { sql: `${table.rowid ?? 'NULL'} = ?`, params: [fromCell(key.rowid)] };
  const cells = Object.entries(key.id).map(([name, cell]) => ({ name, ...cellSql(cell) }));
  const sql = allOf(cells.map(({ name, sql }) => `${quote(name)} = ${sql}`));
  return { sql, params: cells.flatMap(({ params }) => params) };
}

/** Inside `read` or `write`: gives a function that reads the row for which `where` holds, and the value of `extra`. */
export function rowReader(
  connection: SqliteConnection,
  table: TableShape,
  extra = 'NULL',
): (where: Sql) => { version: Version; extra: unknown } | undefined {
  const names = table.columns.map(({ name }) => name);
  const select = `SELECT ${names.map(quote).join(', ')}, ${table.rowid ?? 'NULL'}, ${extra} FROM ${table.sql}`;
  const idPlaces = table.id.map((name) => names.indexOf(name));

  /** The driver reads each byte that is not UTF-8 as U+FFFD. */
  function textCell(name: string, text: string, { sql, params }: Sql): Cell {
    const read = `SELECT CAST(${quote(name)} AS BLOB) FROM ${table.sql} WHERE ${sql} AND ${quote(name)} COLLATE BINARY <> ?`;
    const bytes = connection.value(read, [...params, text]) as Buffer | undefined;
    return bytes ? { $text: bytes.toString('base64') } : text;
  }

  return (where) => {
    const row = connection.statement(`${select} WHERE ${where.sql}`).get(where.params) as unknown[] | undefined;
    if (!row) return undefined;
    const cells = names.map((name, place): [string, Cell] => {
      const value = row[place];
      return [
        name,
        typeof value === 'string' && value.includes('\uFFFD') ? textCell(name, value, where) : toCell(value),
      ];
    });
    const data = JSON.stringify(Object.fromEntries(cells));
    const rowid = row[names.length];
    // In a table with a rowid, any number of rows may have a null in their primary key.
    const named = idPlaces.every((place) => place >= 0 && row[place] !== null);
    const key: Key = named
      ? { id: Object.fromEntries(idPlaces.map((place) => cells[place] as [string, Cell])) }
      : { rowid: toCell(rowid), sum: hash('sha256', `${rowid} ${data}`).slice(0, 15) };
    const id = showId(toId(named ? idPlaces.map((place) => row[place]) : [rowid]));
    return { version: { collection: table.name, id, key: JSON.stringify(key), data }, extra: row.at(-1) };
  };
}

function decode({ data }: Version): Record<string, unknown> {
  const cells = Object.entries(JSON.parse(data) as Cells);
  return Object.fromEntries(cells.map(([name, cell]) => [name, narrowed(fromCell(cell))]));
}

function parsedOrItself(value: unknown): unknown {
  try {
    return typeof value === 'string' && /^\s*[[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

export function sqliteCodec(connection: SqliteConnection): Codec {
  return {
    decode,
    plain: (version) => version.data.replace(/\{"\$real":"(-?\d+)"\}/g, '$1'),

    // A policy may name a column in another case, or a path into the JSON that it holds.
    record(version) {
      const columns = new Map(Object.entries(decode(version)).map(([name, value]) => [foldName(name), value]));
      const get = (_: object, name: string | symbol): unknown => parsedOrItself(columns.get(foldName(String(name))));
      const getOwnPropertyDescriptor = (_: object, name: string | symbol): PropertyDescriptor | undefined =>
        columns.has(foldName(String(name))) ? { configurable: true, enumerable: true } : undefined;
      return new Proxy({}, { get, getOwnPropertyDescriptor });
    },

    withTime(version, field, time) {
      const cells = JSON.parse(version.data) as Cells;
      const find = (name: string): string | undefined =>
        Object.keys(cells).find((column) => foldName(column) === foldName(name));
      const [first = '', ...path] = field.split('.');
      const holder = find(field) === undefined ? find(first) : undefined;
      if (holder === undefined) return withJson(version, [find(field) ?? field], time);
      // SQLite's own function leaves the rest of the text's numbers as they are spelled.
      const sql = `SELECT json_set(?, ${jsonPath(path)}, ?) WHERE json_valid(?)`;
      const text = cells[holder];
      const changed = typeof text === 'string' && connection.value(sql, [text, bindable(time), text]);
      return changed ? withJson(version, [holder], changed) : version;
    },
  };
}
