import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type Driver from 'better-sqlite3';
import { ShelflifeError } from '../../policy/error.ts';
import { loadPackage } from '../load-package.ts';

export type Database = Driver.Database;

export const IN_MEMORY = ':memory:';
/** The `application_id` of a file that shelflife made: "SHLF". */
export const OWN_FILE = 0x53484c46;

export const loadDriver = (): typeof Driver => loadPackage<typeof Driver>('better-sqlite3');

/** Opens a connection that never waits for a lock. Unless `create` is set, a path that leads nowhere is an error. */
export function openFile(path: string, create: boolean): Database {
  const missing = (message: string, hint: string): ShelflifeError =>
    new ShelflifeError('NO_DATABASE', message, { hint });
  if (path === IN_MEMORY) return new (loadDriver())(path);
  if (existsSync(path)) {
    if (!statSync(path).isFile()) throw missing(`${path} is not a file.`, 'Name the database file itself.');
  } else if (!create) {
    throw missing(
      `There is no SQLite database at ${path}.`,
      'Check the path in `store`. In code, records() and partitioned() create it: call them first.',
    );
  } else if (!existsSync(dirname(path))) {
    throw missing(`The folder ${dirname(path)} does not exist.`, 'Create it, or correct the path of the database.');
  }
  return new (loadDriver())(path, { fileMustExist: !create, timeout: 0 });
}

/** Sets up a file that has no pages yet. It may be repeated, as two processes can make the same file at once. */
export function setUpFile(db: Database): void {
  db.pragma('auto_vacuum = INCREMENTAL');
  db.pragma(`application_id = ${OWN_FILE}`);
  db.pragma('journal_mode = WAL');
}
