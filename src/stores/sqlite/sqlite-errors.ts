import { type ErrorCode, ShelflifeError } from '../../policy/error.ts';

const codeOf = (error: unknown): string => String((error as { code?: unknown } | undefined)?.code);

/** Another connection holds a lock, or the user is iterating over a query on this one. */
export function isBusy(error: unknown): boolean {
  return /^SQLITE_(BUSY|LOCKED|PROTOCOL)/.test(codeOf(error)) || /connection is busy/.test(String(error));
}

/** A foreign key or a trigger forbids the write. */
export function isRefusal(error: unknown): boolean {
  return codeOf(error instanceof ShelflifeError ? error.cause : error).startsWith('SQLITE_CONSTRAINT');
}

const KNOWN: [pattern: RegExp, code: ErrorCode, what: string, hint: string][] = [
  [/^SQLITE_NOTADB/, 'NO_DATABASE', 'is not an SQLite database', 'Check the path. If it is encrypted, pass it open.'],
  [/^SQLITE_CANTOPEN/, 'PERMISSION', 'cannot be opened', 'Check the permissions of the file and of its folder.'],
  [/^SQLITE_(READONLY|PERM)/, 'PERMISSION', 'is read-only', 'Give shelflife write access to the file and its folder.'],
  [/^SQLITE_CORRUPT/, 'STORE', 'is damaged', 'Run PRAGMA integrity_check on it, and restore it from a backup.'],
  [/^SQLITE_FULL/, 'STORE', 'cannot be written: the disk is full', 'Free some space. Deleting needs a little too.'],
  [/connection is not open/, 'CLOSED', 'has been closed', 'Close the shelf before you close the database.'],
  [
    /no such (function|collation|module)|unknown function/,
    'UNSUPPORTED',
    'needs a function, collation or extension that only your application has',
    'Use the library, and pass it your own connection: sqlite(database).',
  ],
];

/** Any failure on the database at `path`, as one clear line. */
export function translate(cause: unknown, path: string): ShelflifeError {
  if (cause instanceof ShelflifeError) return cause;
  if (isBusy(cause)) {
    return new ShelflifeError('BUSY', `${path} is locked by another connection or an unfinished query.`, {
      hint: 'End the transaction that holds it, such as one in a database browser, and try again.',
      cause,
    });
  }
  const said = cause instanceof Error ? cause.message : String(cause);
  const [, code, what, hint] = KNOWN.find(([pattern]) => pattern.test(`${codeOf(cause)} ${said}`)) ?? [];
  if (!code) return new ShelflifeError('STORE', `SQLite failed on ${path}: ${said}.`, { cause });
  return new ShelflifeError(code, `${path} ${what}${code === 'UNSUPPORTED' ? ` (${said})` : ''}.`, { hint, cause });
}
