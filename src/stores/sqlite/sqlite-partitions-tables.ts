import { type Fields, merged, type PartitionTables } from '../../partitions/partition-store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { writeJson } from '../../policy/json-value.ts';
import { SharedCommits } from './sqlite-commits.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { jsonAt } from './sqlite-field.ts';
import { describeTable, hasTable, type TableShape } from './sqlite-schema.ts';
import { allOf, literal, quote } from './sqlite-sql.ts';
import { whereTerms } from './sqlite-where.ts';

const tableOf = (partition: string): string => `main.${quote(partition)}`;
const extract = (field: string): string => jsonAt('json_extract', 'value', field.split('.'));

/** The records of `shelf.partitioned()`, as JSON text by id. */
export function partitionTables(connection: SqliteConnection): PartitionTables {
  const commits = new SharedCommits(connection);

  function shapeOf(partition: string): TableShape {
    const table = describeTable(connection, partition);
    if (table.columns.map(({ name }) => name).join() === 'id,value') return table;
    throw new ShelflifeError('USAGE', `The table "${partition}" was not made by shelf.partitioned().`, {
      hint: 'Give partitioned() a policy with a pattern of its own. Your own tables still expire by theirs.',
    });
  }

  /** Asks whether the table is there only after a failure, which keeps that off the usual path. */
  function ifThere<T>(partition: string, absent: T, work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (!hasTable(connection, partition)) return absent;
      shapeOf(partition);
      throw error;
    }
  }

  function read(partition: string, id: string): Fields | undefined {
    const select = `SELECT value FROM ${tableOf(partition)} WHERE id = ?`;
    const json = ifThere(partition, undefined, () => connection.value(select, [id]));
    return json === undefined ? undefined : JSON.parse(json as string);
  }

  return {
    open: () => connection.create(),

    create: (partition, { indexes }) =>
      connection.write(() => {
        const columns = 'id TEXT PRIMARY KEY, value TEXT NOT NULL';
        connection.db.exec(`CREATE TABLE IF NOT EXISTS ${tableOf(partition)} (${columns}) WITHOUT ROWID`);
        shapeOf(partition);
        for (const fields of indexes) {
          const name = tableOf(`_shelflife_${partition}_${JSON.stringify(fields)}`);
          connection.db.exec(`CREATE INDEX IF NOT EXISTS ${name} ON ${quote(partition)} (${fields.map(extract)})`);
        }
      }),

    async insert(partition, entries) {
      const insert = `INSERT INTO ${tableOf(partition)} (id, value) VALUES (?, ?)`;
      const rows = entries.map(({ id, data }) => [id, writeJson(data, true)]);
      await commits.write(() => {
        for (const row of rows) connection.run(insert, row);
      });
    },

    get: async (partition, id) => connection.peek(() => read(partition, id)),

    update: (partition, id, fields) =>
      commits.write(() => {
        const data = read(partition, id);
        const update = `UPDATE ${tableOf(partition)} SET value = ? WHERE id = ?`;
        return data !== undefined && connection.run(update, [writeJson(merged(data, fields), true), id]) === 1;
      }),

    delete: (partition, id) =>
      commits.write(() =>
        ifThere(partition, false, () => connection.run(`DELETE FROM ${tableOf(partition)} WHERE id = ?`, [id]) === 1),
      ),

    find: (partition, { above, below, where, descending, limit }) =>
      connection.read(() =>
        ifThere(partition, [], () => {
          const inValue = where.map((condition) => ({ ...condition, field: `value.${condition.field}` }));
          // The plain form is the one by which SQLite knows an index. The exact one tells true from 1.
          const plain = where.map(({ field, value }) => {
            const wanted = value === null ? 'NULL' : literal(typeof value === 'string' ? value : Number(value));
            return `${extract(field)} IS ${wanted}`;
          });
          const terms = allOf(['id > ? AND id < ?', ...plain, ...whereTerms(shapeOf(partition), inValue)]);
          const order = `ORDER BY id ${descending ? 'DESC' : 'ASC'} LIMIT ${limit}`;
          return connection
            .rows<[string, string]>(`SELECT id, value FROM ${tableOf(partition)} WHERE ${terms} ${order}`, [
              above,
              below,
            ])
            .map(([id, json]) => ({ id, data: JSON.parse(json) }));
        }),
      ),
  };
}
