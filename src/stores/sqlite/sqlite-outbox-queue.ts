import type { Entry, Queue } from '../../engine/outbox/outbox-store.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { hasTable } from './sqlite-schema.ts';

const TABLE = '_shelflife_outbox';

/** Inside a transaction. */
export function writeEntry(connection: SqliteConnection, policy: string, { id, head, body }: Entry): void {
  connection.run(
    `CREATE TABLE IF NOT EXISTS main.${TABLE} (policy TEXT NOT NULL, id TEXT NOT NULL, head TEXT NOT NULL, body BLOB NOT NULL, PRIMARY KEY (policy, id))`,
  );
  connection.run(`INSERT INTO main.${TABLE} VALUES (?, ?, ?, ?)`, [policy, id, head, body]);
}

export function sqliteQueue(connection: SqliteConnection, policy: string): Queue {
  const one = 'WHERE policy = ? AND id = ?';
  const heads = (): [string, string][] =>
    hasTable(connection, TABLE) ? connection.rows(`SELECT id, head FROM main.${TABLE} WHERE policy = ?`, [policy]) : [];
  return {
    list: () => connection.read(() => new Map(heads())),
    body: (id) =>
      connection.read(
        () => connection.value(`SELECT body FROM main.${TABLE} ${one}`, [policy, id]) as Buffer | undefined,
      ),
    put: (entry) => connection.write(() => writeEntry(connection, policy, entry)),
    swap: (id, expected, next) =>
      connection.write(
        () => connection.run(`UPDATE main.${TABLE} SET head = ? ${one} AND head = ?`, [next, policy, id, expected]) > 0,
      ),
    drop: (id) => connection.write(() => void connection.run(`DELETE FROM main.${TABLE} ${one}`, [policy, id])),
  };
}
