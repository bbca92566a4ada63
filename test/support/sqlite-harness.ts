import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { sqlite } from '../../src/stores/sqlite/index.ts';
import { bindable, quote } from '../../src/stores/sqlite/sqlite-sql.ts';
import type { Harness } from './stores.ts';

function toCell(value) {
  if (value instanceof Date || typeof value === 'boolean') return bindable(Number(value));
  const nested = typeof value === 'object' && value !== null && !Buffer.isBuffer(value);
  return nested ? JSON.stringify(value) : bindable(value ?? null);
}

/**
 * A table has `id TEXT PRIMARY KEY` and a column with no type for each field, added when it is first written.
 * Nested values are JSON text. NULL reads back as a missing field, and a Date as milliseconds.
 */
export const harness: Harness = {
  name: 'sqlite',
  async open() {
    const dir = mkdtempSync(join(tmpdir(), 'shelflife-sqlite-'));
    const path = join(dir, 'test.db');
    const db = new Database(path);
    db.pragma('synchronous = OFF');
    db.pragma('journal_mode = WAL');
    const store = sqlite(path);
    const written = new Map();

    const columnsOf = (table) => db.prepare('SELECT name FROM pragma_table_info(?)').pluck().all(table);
    function create(table, fields) {
      db.exec(`CREATE TABLE IF NOT EXISTS ${quote(table)} (id TEXT PRIMARY KEY)`);
      const known = columnsOf(table);
      for (const column of new Set(fields)) {
        if (!known.includes(column)) db.exec(`ALTER TABLE ${quote(table)} ADD COLUMN ${quote(column)}`);
      }
    }
    const cellsOf = (table, fields) =>
      Object.entries(fields).map(([column, value]) => {
        const cell = toCell(value);
        if (cell !== null && typeof value !== 'number' && cell !== value && !(value instanceof Date)) {
          written.set(`${table} ${column} ${cell}`, value);
        }
        return cell;
      });

    return {
      store,
      url: `sqlite:${path}`,
      env: {},
      client: db,
      async create(table, fields) {
        create(
          table,
          fields.map((field) => field.split('.')[0]),
        );
      },
      async put(table, records) {
        db.transaction(() => {
          create(table, Object.values(records).flatMap(Object.keys));
          for (const [id, fields] of Object.entries(records)) {
            const columns = ['id', ...Object.keys(fields)].map(quote);
            const sql = `REPLACE INTO ${quote(table)} (${columns}) VALUES (${columns.map(() => '?')})`;
            db.prepare(sql).run(id, ...cellsOf(table, fields));
          }
        }).immediate();
      },
      async update(table, id, fields) {
        create(table, Object.keys(fields));
        const changes = Object.keys(fields).map((column) => `${quote(column)} = ?`);
        db.prepare(`UPDATE ${quote(table)} SET ${changes} WHERE id = ?`).run(...cellsOf(table, fields), id);
      },
      async all(table) {
        if (columnsOf(table).length === 0) return {};
        const toFields = (row) =>
          Object.entries(row)
            .filter(([, cell]) => cell !== null)
            .map(([column, cell]) => [column, written.get(`${table} ${column} ${cell}`) ?? cell]);
        const rows = db.prepare(`SELECT * FROM ${quote(table)}`).all();
        return Object.fromEntries(rows.map(({ id, ...row }) => [id, Object.fromEntries(toFields(row))]));
      },
      async close() {
        await store.close();
        db.close();
        rmSync(dir, { recursive: true, force: true });
      },
    };
  },
};
