import { closeSync, copyFileSync, fsyncSync, openSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';

const DAY = 86_400_000;

/**
 * Makes a file with the table `events`, whose oldest `expired` rows are past their deadline and whose other rows have
 * a week to live. One row in 20 has the level "debug". Gives the function that makes a fresh copy of it.
 */
export function seed(dir, { rows, expired, iso = false, indexes = [], journal = 'WAL' }) {
  const template = join(dir, 'template.db');
  const db = new Database(template);
  const millis = `${Date.now()} + CASE WHEN n <= ${expired} THEN n - ${7 * DAY} ELSE n + ${7 * DAY} END`;
  const time = iso ? `strftime('%Y-%m-%dT%H:%M:%fZ', (${millis}) / 1000.0, 'unixepoch')` : millis;
  db.exec(`
    PRAGMA journal_mode = OFF;
    CREATE TABLE visits (at INTEGER);
    CREATE TABLE events (id INTEGER PRIMARY KEY, token TEXT, level TEXT, expires_at ${iso ? 'TEXT' : 'INTEGER'}, body TEXT);
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${rows})
    INSERT INTO events
    SELECT n, hex(randomblob(12)), iif(n % 20 = 0, 'debug', 'info'), ${time}, printf('%080d', n) FROM numbers;
    ${indexes.map((column) => `CREATE INDEX events_${column} ON events (${column});`).join('')}
    PRAGMA journal_mode = ${journal};`);
  db.close();

  return () => {
    const path = join(dir, 'app.db');
    copyFileSync(template, path);
    // Or the first commit that is measured would wait for the whole copy to reach the disk.
    const file = openSync(path, 'r+');
    fsyncSync(file);
    closeSync(file);
    return path;
  };
}
