import { setImmediate, setTimeout } from 'node:timers/promises';
import type Driver from 'better-sqlite3';
import { ShelflifeError } from '../../policy/error.ts';
import { isBusy, translate } from './sqlite-errors.ts';
import { type Database, IN_MEMORY, loadDriver, openFile, setUpFile } from './sqlite-file.ts';
import { SqliteThread } from './sqlite-thread.ts';

/** How long, in milliseconds, a call waits for a lock. */
const PATIENCE = 5000;
/** Reads that follow one another let the event loop turn this often. */
const BREATH = 5;
const FOR_READERS = 8;
const MOST_STATEMENTS = 500;

/**
 * One database, opened on first use. The driver is synchronous, so work is handed over as a short function that may
 * run more than once: a lock is never waited for inside SQLite, but tried again from a timer.
 * `rows`, `value`, `run` and `db` are for use inside such a function.
 */
export class SqliteConnection {
  readonly path: string;
  /** The connection is the user's: it is left as it was found, and never closed. */
  readonly borrowed: boolean;
  /** Of the open transaction, and new for each: work to do just before its commit, and just after. */
  hooks: { before: (() => void)[]; after: (() => void)[] } = { before: [], after: [] };
  readonly #statements = new Map<string, Driver.Statement>();
  #db: Database | undefined;
  #thread: SqliteThread | undefined;
  #logged: boolean | undefined;
  #closed = false;
  #breathed = 0;

  constructor(source: string | Database) {
    this.borrowed = typeof source !== 'string';
    this.path = typeof source === 'string' ? source : source.name || IN_MEMORY;
    if (typeof source !== 'string') this.#db = source;
  }

  get db(): Database {
    return this.#open(false);
  }

  /** Whether the file had a write-ahead log when first asked. No other connection can take one away meanwhile. */
  get #isLogged(): boolean {
    this.#logged ??= this.#impatiently(() => this.value('PRAGMA main.journal_mode')) === 'wal';
    return this.#logged;
  }

  /** A cached statement that gives rows as arrays, and integers as bigints. */
  statement(sql: string): Driver.Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      if (this.#statements.size >= MOST_STATEMENTS) this.#statements.clear();
      statement = this.db.prepare(sql).safeIntegers();
      this.#statements.set(sql, statement.reader ? statement.raw() : statement);
    }
    return statement;
  }

  rows<Row extends unknown[] = unknown[]>(sql: string, params: readonly unknown[] = []): Row[] {
    return this.statement(sql).all(params) as Row[];
  }

  /** The first column of the first row. */
  value(sql: string, params: readonly unknown[] = []): unknown {
    return (this.statement(sql).get(params) as unknown[] | undefined)?.[0];
  }

  /** Gives the number of rows that were changed. */
  run(sql: string, params: readonly unknown[] = []): number {
    return this.statement(sql).run(params).changes;
  }

  /** A small read that is answered at once unless the file is locked, even while the user's transaction is open. */
  peek<T>(work: () => T): T | Promise<T> {
    try {
      // No writer can lock out the reader of a write-ahead log, which saves changing the user's timeout twice.
      return !this.borrowed || this.#isLogged ? work() : this.#impatiently(work);
    } catch {
      return this.read(work);
    }
  }

  /** Runs `work` as soon as the database is free, outside any transaction. */
  async read<T>(work: () => T): Promise<T> {
    if (performance.now() - this.#breathed > BREATH) {
      await setImmediate();
      this.#breathed = performance.now();
    }
    return this.whenFree(work);
  }

  /** Runs `work` in a transaction of its own, and resolves once that is committed. */
  write<T>(work: () => T): Promise<T> {
    return this.whenFree(() => this.transact(work));
  }

  /** Runs `work` at once if it can, and again whenever it meets a lock or the user's open transaction. */
  whenFree<T>(work: () => T): Promise<T> {
    return this.#retry(() => this.ifFree(work));
  }

  /** One attempt of `whenFree`. What it throws is not yet fit to show. */
  ifFree<T>(work: () => T): T {
    if (!this.borrowed || !this.db.inTransaction) return this.#impatiently(work);
    throw new ShelflifeError('BUSY', `Your own transaction is still open on ${this.path}.`, {
      hint: 'shelflife never joins it. Commit before you wait for shelflife.',
    });
  }

  /** Inside `whenFree`: makes `work` one transaction. */
  transact<T>(work: () => T): T {
    this.run('BEGIN IMMEDIATE');
    this.hooks = { before: [], after: [] };
    try {
      const result = work();
      for (const hook of this.hooks.before) hook();
      this.#commit();
      for (const hook of this.hooks.after) hook();
      return result;
    } finally {
      if (this.db.inTransaction) this.run('ROLLBACK');
    }
  }

  /**
   * Runs SQL that may take long on another thread, or on this one if no second connection could do the same.
   * Then gives the value of `query`.
   */
  async execAside(sql: string, query?: string): Promise<unknown> {
    const file = await this.whenFree(() => this.#canShare() && this.#file());
    if (file) {
      this.#thread ??= new SqliteThread(file);
      const thread = this.#thread;
      const answer = await this.#retry(() => thread.exec(sql, query));
      if (answer) return answer.value;
    }
    return this.read(() => this.db.exec(sql) && query && this.value(query));
  }

  /** Copies the write-ahead log into the file. It never fails: what it leaves undone, the next one does. */
  async checkpointAside(): Promise<void> {
    await this.execAside('PRAGMA main.wal_checkpoint(PASSIVE)').catch(() => undefined);
  }

  /** Makes the file if there is none. Only what stores its own data calls this. */
  async create(): Promise<void> {
    if (this.borrowed || this.path === IN_MEMORY) return;
    let fresh = false;
    await this.#retry(() => {
      const db = this.#open(true);
      fresh ||= db.pragma('page_count', { simple: true }) === 0;
      if (fresh) setUpFile(db);
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#statements.clear();
    await this.#thread?.close();
    if (!this.borrowed) this.#db?.close();
  }

  #open(create: boolean): Database {
    if (this.#closed) throw new ShelflifeError('CLOSED', 'The shelf has been closed.', { hint: 'Make a new one.' });
    this.#db ??= openFile(this.path, create);
    return this.#db;
  }

  /** With a rollback journal, readers hold up a commit. Only one that waits a moment keeps new readers from starting. */
  #commit(): void {
    try {
      this.run('COMMIT');
    } catch (error) {
      if (!isBusy(error) || !this.db.inTransaction) throw error;
      this.value(`PRAGMA busy_timeout = ${FOR_READERS}`);
      try {
        this.run('COMMIT');
      } finally {
        this.value('PRAGMA busy_timeout = 0');
      }
    }
  }

  /** Two copies of SQLite in one process undo each other's file locks, so the driver must be the very same. */
  #canShare(): boolean {
    if (this.#thread?.closed || this.db.memory || this.db.readonly) return false;
    return !this.borrowed || (this.db instanceof loadDriver() && this.value('PRAGMA locking_mode') === 'normal');
  }

  /** The user's path may be relative, and lead to another file by now. */
  #file(): string {
    return this.value("SELECT file FROM pragma_database_list WHERE name = 'main'") as string;
  }

  /** The user's busy timeout would stop the event loop. It is back before any of their code can run. */
  #impatiently<T>(work: () => T): T {
    const timeout = this.borrowed && this.value('PRAGMA busy_timeout');
    if (!timeout) return work();
    this.value('PRAGMA busy_timeout = 0');
    try {
      return work();
    } finally {
      this.value(`PRAGMA busy_timeout = ${timeout}`);
    }
  }

  async #retry<T>(work: () => T | Promise<T>): Promise<T> {
    for (let since: number | undefined, pause = 1; ; pause = Math.min(pause * 1.5, 8)) {
      try {
        return await work();
      } catch (thrown) {
        const locked = isBusy(thrown) || (thrown instanceof ShelflifeError && thrown.code === 'BUSY');
        // The lock of our own thread ends by itself.
        if (since === undefined || this.#thread?.working) since = performance.now();
        if (!locked || performance.now() - since > PATIENCE) throw translate(thrown, this.path);
      }
      await setTimeout(pause * (0.5 + Math.random()));
    }
  }
}
