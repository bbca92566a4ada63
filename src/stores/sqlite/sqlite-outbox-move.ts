import { sizeOf } from '../../engine/outbox/entry.ts';
import { type Cause, ENTRY_BYTES, type Intake, type Taken } from '../../engine/outbox/outbox-store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { CascadeLink } from '../../policy/policy.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { fieldOf } from './sqlite-field.ts';
import { hasPrimaryKey, rowReader } from './sqlite-outbox-codec.ts';
import { writeEntry } from './sqlite-outbox-queue.ts';
import { describeTable, type TableShape } from './sqlite-schema.ts';
import { allOf, foldName, quote, type Sql } from './sqlite-sql.ts';
import { keyList } from './sqlite-walk.ts';

const gatherers = new WeakMap<object, (record: Taken) => void>();

/** Collects the open transaction's records, and writes them as entries before it commits. */
function gatherer(connection: SqliteConnection, intake: Intake): (record: Taken) => void {
  const { hooks } = connection;
  const known = gatherers.get(hooks);
  if (known) return known;
  let records: Taken[] = [];
  let size = 0;
  const flush = (): void => {
    if (records.length === 0) return;
    const entry = intake.pack(records);
    writeEntry(connection, intake.policy, entry);
    hooks.after.push(() => intake.committed(entry));
    [records, size] = [[], 0];
  };
  const gather = (record: Taken): void => {
    records.push(record);
    size += sizeOf(record);
    if (size >= ENTRY_BYTES) flush();
  };
  hooks.before.push(flush);
  gatherers.set(hooks, gather);
  return gather;
}

/** Whether the schema itself declares the link. Throws if the link cannot work. */
export function isDeclared(connection: SqliteConnection, parent: TableShape, link: CascadeLink): boolean {
  const child = describeTable(connection, link.collection);
  const { column, path } = fieldOf(child, link.foreignKey);
  const refuse = (why: string): never => {
    throw new ShelflifeError('UNSUPPORTED', `Cannot cascade from "${parent.name}" to "${child.name}": ${why}.`, {
      hint: '`foreignKey` must hold the primary key of the parent, which must be one column.',
    });
  };
  if (parent.id.length > 1 || !hasPrimaryKey(parent)) refuse(`"${parent.name}" has no primary key of one column`);
  const [declared] = connection.rows<[string | null]>(
    `SELECT "to" FROM pragma_foreign_key_list(?, 'main') WHERE "table" = ? COLLATE NOCASE AND "from" = ? COLLATE NOCASE`,
    [child.name, parent.name, column],
  );
  const to = declared?.[0];
  if (to && foldName(to) !== foldName(parent.id[0] as string)) refuse(`"${column}" refers to "${to}"`);
  return declared !== undefined && path.length === 0;
}

/** A foreign key is compared by the collation of its parent's key, whatever the child's column has. A rowid has none. */
function collateAsKey(connection: SqliteConnection, { name }: TableShape): string {
  const collation = connection.value(
    `SELECT coll FROM pragma_index_list(?, 'main') AS list, pragma_index_xinfo(list.name, 'main')
      WHERE origin = 'pk' AND seqno = 0`,
    [name],
  );
  return typeof collation === 'string' ? ` COLLATE ${quote(collation)}` : '';
}

export const rowWithKey = (table: TableShape, params: readonly unknown[]): Sql => ({
  sql: allOf(table.key.map(({ sql }) => `${sql} = ?`)),
  params,
});

/** Moves the rows for which `doomed` holds, and gives the value of the mover's `extra` in each that went. */
export type Move = (doomed: Sql, causeOf: (extra: unknown) => Cause) => unknown[];

/**
 * For use inside a transaction. Children by a declared foreign key go in that same transaction, before their parent:
 * later, SQLite would have refused the parent, or deleted them unarchived.
 */
export function mover(
  connection: SqliteConnection,
  table: TableShape,
  links: readonly CascadeLink[],
  intake: Intake,
  extra?: string,
): Move {
  const read = rowReader(connection, table, extra);
  const declared = links
    .filter((link) => isDeclared(connection, table, link))
    .map((link) => {
      const child = describeTable(connection, link.collection);
      return {
        link,
        pointing: `${fieldOf(child, link.foreignKey).sql} = ?${collateAsKey(connection, table)}`,
        move: mover(connection, child, link.cascade, intake),
      };
    });
  const remove = ({ sql, params }: Sql): boolean =>
    connection.run(`DELETE FROM ${table.sql} WHERE ${sql}`, params) > 0 ||
    !connection.value(`SELECT 1 FROM ${table.sql} WHERE ${sql}`, params);

  function moveRow(row: Sql, record: Taken): boolean {
    const gather = gatherer(connection, intake);
    if (declared.length === 0) {
      const went = remove(row);
      if (went) gather(record);
      return went;
    }
    gather(record);
    const id = connection.value(
      `SELECT ${quote(table.id[0] as string)} FROM ${table.sql} WHERE ${row.sql}`,
      row.params,
    );
    for (const { link, pointing, move } of declared) {
      move({ sql: pointing, params: [id] }, () => ({ parent: record, link }));
    }
    if (remove(row)) return true;
    // Its children must stay too, so the transaction is undone as if SQLite had refused it.
    throw Object.assign(new Error('a trigger skips them'), { code: 'SQLITE_CONSTRAINT_TRIGGER' });
  }

  return (doomed, causeOf) => {
    const keys = connection.rows(`SELECT ${keyList(table.key)} FROM ${table.sql} WHERE ${doomed.sql}`, doomed.params);
    const gone: unknown[] = [];
    // Rows are read a batch ahead of their deletes, since one delete can take another of them with it.
    for (let next = 0; next < keys.length; ) {
      const batch: { row: Sql; record: Taken; extra: unknown }[] = [];
      for (let size = 0; next < keys.length && size < ENTRY_BYTES; next++) {
        const row = rowWithKey(table, keys[next] as unknown[]);
        const found = read(row);
        if (!found) continue;
        const { collection, id, key, data } = found.version;
        const record = { collection, id, key, data, cause: causeOf(found.extra), isParent: declared.length > 0 };
        batch.push({ row, record, extra: found.extra });
        size += sizeOf(found.version);
      }
      for (const { row, record, extra } of batch) if (moveRow(row, record)) gone.push(extra);
    }
    return gone;
  };
}
