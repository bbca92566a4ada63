import type { Core } from '../../engine/core.ts';
import { ShelflifeError, toShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { nearest } from '../../policy/suggest.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { liveSql } from './sqlite-live.ts';
import { makeWay, type UniqueKey } from './sqlite-make-way.ts';
import { describeTable } from './sqlite-schema.ts';
import { foldName, NOW, quote } from './sqlite-sql.ts';
import { writeEntry } from './sqlite-state.ts';

/**
 * Hides a table's expired rows from your own SQL, whether or not a worker runs. The SQL reads the clock each time it
 * runs, so prepare a statement once and keep it.
 *
 * @example db.prepare(`SELECT * FROM ${await shelf.guard('sessions').view()} WHERE token = ?`)
 */
export interface SqliteGuard {
  /**
   * Creates the view `<table>_live` of the rows that are not expired, and gives its name, ready for use in SQL.
   * On your own `Database` it is a temporary view; with a path it is kept in the file. It follows `shelf.update()`.
   */
  view(): Promise<string>;
  /**
   * The condition that a row is not expired, for any WHERE clause. Give `alias` if the statement names the table
   * otherwise. It has no parameters. Ask again after `shelf.update()`.
   */
  condition(alias?: string): Promise<string>;
  /**
   * Frees a unique key before an insert: removes the expired rows that have these values, and gives their number.
   * They reach the policy's archive, webhook, cascade and handlers. Throws `HELD` while the policy is held.
   */
  makeWay(key: UniqueKey): Promise<number>;
}

/** Marks a view as shelflife's, and gives its format version. */
const MARK = '/* shelflife 1 */';
/** SQL cannot ask a manual clock, so its time is kept in the state. */
const MANUAL_NOW = "(SELECT CAST(value AS INTEGER) FROM _shelflife WHERE key = 'clock')";

function fieldPolicies(core: Core): FieldPolicy[] {
  return core.policies().filter((policy) => policy.kind === 'field');
}

function createGuard(connection: SqliteConnection, core: Core, name: string): SqliteGuard {
  const inBackground = (work: Promise<unknown>): void =>
    core.track(
      work.catch((error: unknown) => {
        core.events.emit('failure', { policy: undefined, error: toShelflifeError(error), retrying: false });
      }),
    );
  const copyClock = (): Promise<void> => connection.write(() => writeEntry(connection, 'clock', `${core.clock.now()}`));
  const following = new Set<string>();
  function follow(what: string, subscribe: () => () => void): void {
    if (!following.has(what)) core.onClose(subscribe());
    following.add(what);
  }

  async function followClock(): Promise<void> {
    if (!core.clock.manual) return;
    follow('clock', () => core.clock.onMove(() => inBackground(copyClock())));
    await copyClock();
  }

  const policies = (): FieldPolicy[] =>
    fieldPolicies(core).filter(({ collection }) => foldName(collection) === foldName(name));

  function condition(alias?: string): string {
    const table = describeTable(connection, name);
    return liveSql(table, policies(), alias ?? table.name, core.clock.manual ? MANUAL_NOW : NOW);
  }

  function putView(): string {
    const table = describeTable(connection, name).name;
    const view = `${table}_live`;
    const schema = connection.borrowed ? 'temp' : 'main';
    const stored = (place: string): string | undefined =>
      connection.value(`SELECT sql FROM ${place}.sqlite_schema WHERE name = ? COLLATE NOCASE`, [view]) as string;
    if ([stored('main'), stored('temp')].some((sql) => sql && !sql.includes(MARK))) {
      throw new ShelflifeError('USAGE', `The database already has something named "${view}".`, {
        hint: 'Rename it, or make a view of your own with condition().',
      });
    }
    const body = `${quote(view)} AS ${MARK} SELECT * FROM ${quote(table)} WHERE ${condition()}`;
    if (!stored(schema)?.endsWith(body)) {
      const replace = (): unknown =>
        connection.db.exec(`DROP VIEW IF EXISTS ${schema}.${quote(view)}; CREATE VIEW ${schema}.${body}`);
      // A temporary view needs no lock on the file, and no right to write to it.
      connection.borrowed ? replace() : connection.transact(replace);
    }
    return /^[a-z_]\w*$/i.test(view) ? view : quote(view);
  }

  return {
    makeWay: (key) => makeWay(connection, core, policies(), key),

    async condition(alias) {
      await followClock();
      return connection.peek(() => condition(alias));
    },

    async view() {
      await followClock();
      const view = await connection.whenFree(putView);
      follow('policies', () => core.onUpdate(() => inBackground(connection.whenFree(putView))));
      return view;
    },
  };
}

const guards = new WeakMap<Core, Map<string, SqliteGuard>>();

export function sqliteGuard(connection: SqliteConnection, core: Core, table: unknown): SqliteGuard {
  if (typeof table !== 'string') {
    throw new ShelflifeError('USAGE', 'On SQLite, guard() takes the name of a table.', {
      hint: "Write shelf.guard('sessions').",
    });
  }
  const tables = fieldPolicies(core).map(({ collection }) => collection);
  if (!tables.map(foldName).includes(foldName(table))) {
    const meant = nearest(table, tables);
    throw new ShelflifeError('USAGE', `No policy covers the table "${table}".`, {
      hint: meant ? `Did you mean "${meant}"?` : 'Add a policy with this `collection`.',
    });
  }
  const known = guards.get(core) ?? new Map<string, SqliteGuard>();
  const guard = known.get(foldName(table)) ?? createGuard(connection, core, table);
  guards.set(core, known.set(foldName(table), guard));
  return guard;
}
