import { join } from 'node:path';
import Database from 'better-sqlite3';
import { onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { sqlite } from '../../src/stores/sqlite/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { tempDir } from '../support/command.ts';

export const NOW = Date.UTC(2027, 0, 4, 12);
export const PAST = NOW - 1000;
export const FUTURE = NOW + 1000;

/** An application's file, made by `schema`, and the application's own connection to it. */
export function application(schema, { journal = 'WAL' } = {}) {
  const path = join(tempDir(), 'app.db');
  const db = new Database(path);
  onTestFinished(() => void db.close());
  db.pragma('synchronous = OFF');
  db.pragma(`journal_mode = ${journal}`);
  db.exec(schema);
  return { path, db, column: (sql) => db.prepare(sql).pluck().all() };
}

/** A shelf whose clock stands at NOW. `sweep` approves, and gives the report of the first policy. */
export function shelfOn(source, policies, clock = manualClock(NOW)) {
  const shelf = shelflife({ store: sqlite(source), policies, clock });
  onTestFinished(() => shelf.close());
  return {
    shelf,
    clock,
    sweep: async (options = {}) => (await shelf.sweep({ approve: true, ...options })).policies[0],
  };
}

/** SQL that inserts `count` rows, each from `columns` with `n` counting from 1. */
export const fill = (table, count, columns) =>
  `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
   INSERT INTO ${table} SELECT ${columns} FROM numbers;`;
