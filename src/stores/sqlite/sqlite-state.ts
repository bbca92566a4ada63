import type { State } from '../../engine/store.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { hasTable } from './sqlite-schema.ts';

/** Inside a transaction: writes or deletes one entry of `_shelflife`. */
export function writeEntry(connection: SqliteConnection, key: string, value: string | undefined): void {
  connection.run('CREATE TABLE IF NOT EXISTS main._shelflife (key TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL)');
  if (value === undefined) connection.run('DELETE FROM main._shelflife WHERE key = ?', [key]);
  else connection.run('REPLACE INTO main._shelflife VALUES (?, ?)', [key, value]);
}

export function sqliteState(connection: SqliteConnection): State {
  const select = (where: string, params: readonly string[]): [string, string][] =>
    hasTable(connection, '_shelflife')
      ? connection.rows(`SELECT key, value FROM main._shelflife WHERE ${where}`, params)
      : [];
  const get = (key: string): string | undefined => select('key = ?', [key])[0]?.[1];

  return {
    get: (key) => connection.read(() => get(key)),
    list: (prefix) => connection.read(() => new Map(select('instr(key, ?) = 1', [prefix]))),
    swap: (key, expected, next) =>
      connection.write(() => {
        if (get(key) !== expected) return false;
        if (next !== expected) writeEntry(connection, key, next);
        return true;
      }),
  };
}
