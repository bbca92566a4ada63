import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { RecordTable, Row } from '../../records/record-table.ts';
import type { SharedCommits } from './sqlite-commits.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { describeTable, findColumn, hasTable } from './sqlite-schema.ts';
import { narrowed, quote } from './sqlite-sql.ts';
import { ensureIndex } from './sqlite-target.ts';

type Cells = [json: string, version: bigint, time: unknown];

/** UTF-8 cannot hold half of a surrogate pair, so such an id is kept as a blob. */
const nativeId = (id: string): string | Buffer => (/\p{Surrogate}/u.test(id) ? Buffer.from(id, 'utf16le') : id);

export function sqliteTable(connection: SqliteConnection, commits: SharedCommits, policy: FieldPolicy): RecordTable {
  const table = `main.${quote(policy.collection)}`;
  const time = quote(policy.field);
  const selectOne = `SELECT value, v, ${time} FROM ${table} WHERE id = ?`;
  const upsert = `INSERT INTO ${table} (id, value, v, ${time}) VALUES (?, ?, 1, ?)
    ON CONFLICT (id) DO UPDATE SET value = excluded.value, v = 1, ${time} = excluded.${time}`;

  function toRow(id: string, [json, version, held]: Cells): Row {
    if (version === 1n) return { id, json, time: narrowed(held) ?? undefined };
    throw new ShelflifeError('FORMAT', `A record in "${policy.collection}" has format version ${version}.`, {
      hint: 'Upgrade shelflife.',
    });
  }

  function read(id: string): Row | undefined {
    const cells = connection.statement(selectOne).get(nativeId(id)) as Cells | undefined;
    return cells && toRow(id, cells);
  }

  function write(row: Row): void {
    connection.statement(upsert).run(nativeId(row.id), row.json, row.time ?? null);
  }

  function checkShape(): void {
    const { columns, id } = describeTable(connection, policy.collection);
    const missing = ['id', 'value', 'v', policy.field].find((name) => !findColumn(columns, name));
    if (missing === undefined && id.join() === 'id') return;
    const why = missing === undefined ? 'its primary key is not "id"' : `it has no column "${missing}"`;
    throw new ShelflifeError('USAGE', `The table "${policy.collection}" cannot hold records: ${why}.`, {
      hint: 'Give the policy another `collection`, or use shelf.guard() for a table of your own.',
    });
  }

  return {
    local: true,
    nativeId,

    async ensure() {
      await connection.create();
      if (!(await connection.read(() => hasTable(connection, policy.collection)))) {
        const type = policy.format === 'iso' ? 'TEXT' : 'INTEGER';
        const columns = `id TEXT PRIMARY KEY NOT NULL, v INTEGER NOT NULL, ${time} ${type}, value TEXT NOT NULL`;
        await connection.write(() => connection.db.exec(`CREATE TABLE IF NOT EXISTS ${table} (${columns})`));
        // A table that was already there gets its index under the approval rule.
        await ensureIndex(connection, policy);
      }
      await connection.read(checkShape);
    },

    get: (id) => connection.peek(() => read(id)),

    getMany: (ids) => connection.read(() => ids.map(read)),

    put: (rows) => commits.write(() => rows.forEach(write), rows.length === 1),

    swap: (id, expected, next) =>
      commits.write(() => {
        const found = read(id);
        if (found?.json !== expected?.json || String(found?.time) !== String(expected?.time)) return false;
        if (next) write(next);
        else connection.run(`DELETE FROM ${table} WHERE id = ?`, [nativeId(id)]);
        return true;
      }),

    page: (after, limit) =>
      connection.read(() =>
        connection
          .rows<[string | Buffer, ...Cells]>(
            `SELECT id, value, v, ${time} FROM ${table} WHERE id ${after === undefined ? '>=' : '>'} ? ORDER BY id LIMIT +?`,
            [nativeId(after ?? ''), limit],
          )
          .map(([id, ...cells]) => toRow(typeof id === 'string' ? id : id.toString('utf16le'), cells)),
      ),
  };
}
