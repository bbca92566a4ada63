import { ShelflifeError } from '../../policy/error.ts';
import { nearest } from '../../policy/suggest.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { bindable, foldName, narrowed, quote, type Sql } from './sqlite-sql.ts';

export interface Column {
  readonly name: string;
  /** As it was declared. */
  readonly type: string;
  readonly generated: boolean;
}

/** A column by which a table or an index is sorted. */
export interface SortKey {
  /** Null for an expression, and for the rowid. */
  readonly name: string | null;
  /** With its collation. */
  readonly sql: string;
  readonly descending: boolean;
}

export interface TableShape {
  /** As the schema spells it. */
  readonly name: string;
  /** For use in SQL. A temporary table of the same name cannot hide it. */
  readonly sql: string;
  readonly columns: readonly Column[];
  /** A name of the rowid that no column has taken, unless the table is WITHOUT ROWID. */
  readonly rowid: string | undefined;
  /** The names of the columns that make a record's id: the primary key, or else the rowid. */
  readonly id: readonly string[];
  /** What the table itself is sorted by: unique, and never null. */
  readonly key: readonly SortKey[];
  readonly hasTriggers: boolean;
}

export function tableNames(connection: SqliteConnection): string[] {
  const names = connection.rows<[string]>("SELECT name FROM main.sqlite_schema WHERE type = 'table'").flat();
  return names.filter((name) => !/^(sqlite_|_shelflife)/i.test(name));
}

export function hasTable(connection: SqliteConnection, name: string): boolean {
  const sql = "SELECT 1 FROM main.sqlite_schema WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE";
  return connection.value(sql, [name]) !== undefined;
}

/** A hint for a name that does not exist. */
export function suggestion(name: string, names: readonly string[], kind: string): string {
  const meant = nearest(name, names);
  if (meant) return `Did you mean "${meant}"?`;
  if (names.length === 0) return `There are no ${kind} at all: check the path of the database.`;
  return `The ${kind} are ${names.slice(0, 20).join(', ')}${names.length > 20 ? ' and more' : ''}.`;
}

/** All that an index is sorted by. With `declared`, without the table's key, which SQLite adds at the end. */
export function sortKeys(connection: SqliteConnection, index: string, rowid = '', declared = false): SortKey[] {
  return connection
    .rows<[bigint, string | null, bigint, string]>(
      `SELECT cid, name, "desc", coll FROM pragma_index_xinfo(?, 'main') WHERE "key" >= ? ORDER BY seqno`,
      [index, Number(declared)],
    )
    .map(([place, name, descending, collation]) => ({
      name,
      sql: name === null ? (place === -1n ? rowid : '') : `${quote(name)} COLLATE ${quote(collation.toUpperCase())}`,
      descending: descending === 1n,
    }));
}

/** Reads a table's shape. Throws if there is no such table, or if it is not an ordinary one. */
export function describeTable(connection: SqliteConnection, wanted: string): TableShape {
  const [[name, type, rootPage] = []] = connection.rows<[string, string, bigint]>(
    "SELECT name, type, rootpage FROM main.sqlite_schema WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE",
    [wanted],
  );
  if (name === undefined) {
    throw new ShelflifeError('NO_COLLECTION', `There is no table "${wanted}" in ${connection.path}.`, {
      hint: suggestion(wanted, tableNames(connection), 'tables'),
    });
  }
  if (!rootPage) {
    throw new ShelflifeError('UNSUPPORTED', `"${name}" is a ${type === 'view' ? type : 'virtual table'}.`, {
      hint: 'Name the ordinary table that holds its rows.',
    });
  }
  const described = connection.rows<[string, string, bigint, bigint]>(
    "SELECT name, type, hidden, pk FROM pragma_table_xinfo(?, 'main')",
    [name],
  );
  const columns = described.map(([name, type, hidden]) => ({ name, type, generated: hidden > 1n }));
  const primary = described
    .filter(([, , , place]) => place > 0n)
    .sort((a, b) => Number(a[3] - b[3]))
    .map(([column]) => column);
  const triggers = "SELECT 1 FROM main.sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE";
  const base = { name, sql: `main.${quote(name)}`, columns, hasTriggers: !!connection.value(triggers, [name]) };

  const keyIndex = connection.value("SELECT name FROM pragma_index_list(?, 'main') WHERE origin = 'pk'", [name]);
  if (typeof keyIndex === 'string' && sortKeys(connection, keyIndex).every((key) => key.name !== null)) {
    return { ...base, rowid: undefined, id: primary, key: sortKeys(connection, keyIndex, '', true) };
  }
  // A primary key with no index of its own is the rowid under another name.
  const rowid =
    (keyIndex ? undefined : primary[0]) ?? ['rowid', '_rowid_', 'oid'].find((alias) => !findColumn(columns, alias));
  if (rowid === undefined) {
    throw new ShelflifeError('UNSUPPORTED', `The columns of "${name}" hide every name of its rowid.`, {
      hint: 'Rename one of rowid, _rowid_ and oid.',
    });
  }
  const key = [{ name: null, sql: quote(rowid), descending: false }];
  return { ...base, rowid: quote(rowid), id: primary.length > 0 ? primary : [rowid], key };
}

export function findColumn(columns: readonly Column[], name: string): Column | undefined {
  return columns.find((column) => foldName(column.name) === foldName(name));
}

/** A record's id from the values of the table's `id` columns: the one value, or a list of them. */
export function toId(values: readonly unknown[]): unknown {
  return values.length === 1 ? narrowed(values[0]) : values.map(narrowed);
}

/** An id for people to read. */
export function showId(id: unknown): string {
  if (Array.isArray(id)) return id.map(showId).join(',');
  return Buffer.isBuffer(id) ? id.toString('hex') : String(id);
}

/** The condition for the record with an id as `toId` gives it. */
export function byId(table: TableShape, id: unknown): Sql {
  const sql = table.id.map((column) => `${quote(column)} = ?`).join(' AND ');
  return { sql, params: (Array.isArray(id) ? id : [id]).map(bindable) };
}
