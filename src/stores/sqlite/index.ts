import { resolve } from 'node:path';
import type { Store } from '../../engine/store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { SharedCommits } from './sqlite-commits.ts';
import { SqliteConnection } from './sqlite-connection.ts';
import { sqliteDialect } from './sqlite-dialect.ts';
import { type Database, IN_MEMORY } from './sqlite-file.ts';
import { sqliteGuard } from './sqlite-guard.ts';
import { NOW } from './sqlite-sql.ts';
import { sqliteState } from './sqlite-state.ts';
import { sqliteSweeper } from './sqlite-sweeper.ts';
import { sqliteTable } from './sqlite-table.ts';

export type { SqliteGuard } from './sqlite-guard.ts';

/** An open better-sqlite3 `Database`, by its shape, so that the driver's types need not be installed. */
export interface SqliteDatabase {
  readonly name: string;
  readonly inTransaction: boolean;
  prepare(sql: string): unknown;
  pragma(text: string): unknown;
}

function connect(source: string | SqliteDatabase): SqliteConnection {
  if (typeof source === 'string' && source.trim() !== '') {
    return new SqliteConnection(source === IN_MEMORY ? source : resolve(source));
  }
  if (typeof (source as SqliteDatabase | undefined)?.pragma === 'function') {
    return new SqliteConnection(source as Database);
  }
  throw new ShelflifeError('USAGE', 'An SQLite store needs the path of a file, or a better-sqlite3 Database.', {
    hint: "Write it like sqlite('app.db'), or sqlite:app.db in a config file.",
  });
}

/**
 * An SQLite database as a store. A path is opened on first use, and created only by `records` and `partitioned`.
 * Your own better-sqlite3 `Database` keeps its settings, and shelflife never closes it.
 *
 * @example shelflife({ store: sqlite('app.db'), policies: { sessions: { expireAt: 'expires_at' } } })
 */
export function sqlite(source: string | SqliteDatabase): Store {
  const connection = connect(source);
  const commits = new SharedCommits(connection);
  const readClock = (): number => Number(connection.value(`SELECT ${NOW}`));
  return {
    dialect: sqliteDialect,
    tuning: { stepTime: 20, firstStep: 100, largestStep: 20_000, concurrency: 1, slots: 1, billed: false },
    label: `sqlite:${connection.path}`,
    state: sqliteState(connection),
    now: async () => connection.peek(readClock),
    sweeper: (policy) => sqliteSweeper(connection, policy),
    table: (policy) => sqliteTable(connection, commits, policy),
    guard: (table, core) => sqliteGuard(connection, core, table),
    outbox: async () => (await import('./sqlite-outbox.ts')).sqliteOutbox(connection),
    inspector: async () => (await import('./sqlite-inspector.ts')).sqliteInspector(connection),
    partitions: async () => (await import('./sqlite-partitions.ts')).sqlitePartitions(connection),
    close: () => commits.settled().then(() => connection.close()),
  };
}
