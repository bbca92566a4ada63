import type { Child, ChildPage, Intake, Ref } from '../../engine/outbox/outbox-store.ts';
import type { CascadeLink } from '../../policy/policy.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { type Field, fieldOf } from './sqlite-field.ts';
import { fromCell, type Key, refOfRow } from './sqlite-outbox-codec.ts';
import { mover, rowWithKey } from './sqlite-outbox-move.ts';
import { writeInTurn } from './sqlite-pace.ts';
import { describeTable, showId, sortKeys, type TableShape } from './sqlite-schema.ts';
import { quote, type Sql } from './sqlite-sql.ts';
import { firstOf, keyList, routeOf, tableWalk, type Walk } from './sqlite-walk.ts';

const SCANNED_AT_ONCE = 2000;

interface ChildRow extends Child {
  /** The row, while it still points at its parent. */
  readonly row: Sql;
}

function isIndexed(connection: SqliteConnection, table: TableShape, { column, path }: Field): boolean {
  const indexes = connection.rows<[string]>("SELECT name FROM pragma_index_list(?, 'main') WHERE NOT partial", [
    table.name,
  ]);
  const leads = indexes.some(([index]) => sortKeys(connection, index)[0]?.name === column);
  return path.length === 0 && (leads || table.rowid === quote(column));
}

/** With an index it seeks each parent. Without, it reads the table once for all of them, a slice at a time. */
export async function* childPages(
  connection: SqliteConnection,
  link: CascadeLink,
  parents: readonly Ref[],
  limit: number,
): AsyncGenerator<ChildPage<ChildRow>> {
  const { table, field, indexed } = await connection.read(() => {
    const table = describeTable(connection, link.collection);
    const field = fieldOf(table, link.foreignKey);
    return { table, field, indexed: isIndexed(connection, table, field) };
  });
  const named = parents.flatMap((parent) => {
    const key = JSON.parse(parent.key) as Key;
    return 'id' in key ? [{ parent, id: fromCell(Object.values(key.id)[0] ?? null) }] : [];
  });
  const byId = new Map(named.map(({ parent }) => [parent.id, parent]));
  const walk: Walk = indexed ? { source: table.sql, filter: [], keys: table.key } : tableWalk(table);
  const seeks: Sql[] = indexed
    ? named.map(({ id }) => ({ sql: `${field.sql} = ?`, params: [id] }))
    : [{ sql: '1', params: [] }];
  const size = indexed ? limit : SCANNED_AT_ONCE;
  const columns = `${field.sql}, ${keyList(table.key)}, ${table.id.map(quote).join(', ')}`;

  const move = (children: readonly ChildRow[], intake: Intake): Promise<number> =>
    writeInTurn(connection, () => {
      const moveRows = mover(connection, table, link.cascade, intake);
      return children.filter(({ row, parent }) => moveRows(row, () => ({ parent, link })).length > 0).length;
    });

  const found: ChildRow[] = [];
  for (const seek of seeks) {
    for (let route = routeOf(walk); route[0]; ) {
      const leg = { sql: `${seek.sql} AND ${route[0].sql}`, params: [...seek.params, ...route[0].params] };
      const { sql, params } = firstOf(walk, leg, size);
      const rows = await connection.read(() => connection.rows(`SELECT ${columns} ${sql}`, params));
      const keyOf = (row: unknown[]): unknown[] => row.slice(1, 1 + table.key.length);
      route = rows.length < size ? route.slice(1) : routeOf(walk, undefined, keyOf(rows.at(-1) as unknown[]));
      for (const cells of rows) {
        const parent = cells[0] === null ? undefined : byId.get(showId(cells[0]));
        if (!parent) continue;
        const own = rowWithKey(table, keyOf(cells));
        const row = { sql: `${own.sql} AND ${field.sql} = ?`, params: [...own.params, cells[0]] };
        found.push({ ...refOfRow(table, cells.slice(1 + table.key.length)), parent, row });
      }
      while (found.length >= limit) yield { children: found.splice(0, limit), move };
    }
  }
  if (found.length > 0) yield { children: found, move };
}
