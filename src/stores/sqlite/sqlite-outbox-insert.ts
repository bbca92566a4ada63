import { chunks } from '../../engine/outbox/entry.ts';
import type { Insertion, Version } from '../../engine/outbox/outbox-store.ts';
import type { ShelflifeError } from '../../policy/error.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { isRefusal } from './sqlite-errors.ts';
import { byKey, type Cell, type Cells, cellSql, type Key, rowReader } from './sqlite-outbox-codec.ts';
import { writeInTurn } from './sqlite-pace.ts';
import { describeTable, findColumn, hasTable, type TableShape } from './sqlite-schema.ts';
import { quote } from './sqlite-sql.ts';

const ROWS_AT_ONCE = 250;

/** Columns with no type keep each value exactly as it is. */
function createTable(connection: SqliteConnection, name: string, { data, key }: Version): void {
  const parsed = JSON.parse(key) as Key;
  const columns = Object.keys(JSON.parse(data)).map(quote);
  const primary = 'id' in parsed ? [`PRIMARY KEY (${Object.keys(parsed.id).map(quote).join(', ')})`] : [];
  connection.db.exec(`CREATE TABLE main.${quote(name)} (${[...columns, ...primary].join(', ')})`);
}

/**
 * Where a row with no primary key goes; undefined if it is there already. SQLite gives rowids out again, so if another
 * row has its own, it takes a negative one that comes from its contents. A second restore then finds it.
 */
function freeRowid(
  connection: SqliteConnection,
  table: TableShape,
  version: Version,
  key: Extract<Key, { rowid: Cell }>,
): Cell | undefined {
  const at = (rowid: Cell): Version | undefined =>
    rowReader(connection, table)(byKey(table, { ...key, rowid }))?.version;
  const spare = { $integer: String(-1n - BigInt(`0x${key.sum}`)) };
  if (at(spare)) return undefined;
  const occupant = at(key.rowid);
  const timeless = ({ data }: Version): string => JSON.stringify({ ...JSON.parse(data), [version.retimed ?? '']: 0 });
  if (!occupant) return key.rowid;
  return timeless(occupant) === timeless(version) ? undefined : spare;
}

function insertRow(connection: SqliteConnection, table: TableShape, version: Version): Insertion {
  const key = JSON.parse(version.key) as Key;
  const all = Object.entries(JSON.parse(version.data) as Cells);
  const lacking = all.find(([name, cell]) => cell !== null && !findColumn(table.columns, name));
  if (lacking) return { refused: `"${table.name}" has no column "${lacking[0]}".` };
  const cells = all
    .filter(([name]) => findColumn(table.columns, name)?.generated === false)
    .map(([name, cell]) => ({ name: quote(name), ...cellSql(cell) }));
  if ('rowid' in key) {
    const rowid = freeRowid(connection, table, version, key);
    if (rowid === undefined) return 'exists';
    if (table.rowid) cells.push({ name: table.rowid, ...cellSql(rowid) });
  } else {
    const { sql, params } = byKey(table, key);
    if (connection.value(`SELECT 1 FROM ${table.sql} WHERE ${sql}`, params)) return 'exists';
  }
  // OR ABORT overrules an ON CONFLICT REPLACE in the table's own definition.
  const sql = `INSERT OR ABORT INTO ${table.sql} (${cells.map(({ name }) => name)}) VALUES (${cells.map(({ sql }) => sql)})`;
  const changed = connection.run(
    sql,
    cells.flatMap(({ params }) => params),
  );
  return changed > 0 ? 'inserted' : { refused: 'a trigger skips them.' };
}

/** A deferred foreign key fails only the commit, so a refused row is found by halving the transaction. */
async function insertSome(connection: SqliteConnection, name: string, versions: Version[]): Promise<Insertion[]> {
  try {
    return await writeInTurn(connection, () => {
      if (!hasTable(connection, name)) createTable(connection, name, versions[0] as Version);
      const table = describeTable(connection, name);
      return versions.map((version) => insertRow(connection, table, version));
    });
  } catch (error) {
    const { code, message } = ((error as ShelflifeError).cause ?? {}) as { code?: string; message?: string };
    if (!isRefusal(error) && code !== 'SQLITE_MISMATCH') throw error;
    if (versions.length === 1) return [/UNIQUE|PRIMARYKEY/.test(code ?? '') ? 'exists' : { refused: `${message}.` }];
    const half = versions.length >> 1;
    const first = await insertSome(connection, name, versions.slice(0, half));
    return [...first, ...(await insertSome(connection, name, versions.slice(half)))];
  }
}

export async function insertRows(
  connection: SqliteConnection,
  table: string,
  versions: readonly Version[],
): Promise<Insertion[]> {
  const insertions: Insertion[] = [];
  for (const some of chunks(versions, ROWS_AT_ONCE)) insertions.push(...(await insertSome(connection, table, some)));
  return insertions;
}
