import { chunks } from '../../engine/outbox/entry.ts';
import type { Finder, OutboxStore, Ref } from '../../engine/outbox/outbox-store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { CascadeLink, FieldPolicy } from '../../policy/policy.ts';
import { readTime } from '../../policy/time-format.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { childPages } from './sqlite-outbox-children.ts';
import { byKey, refOfRow, rowReader, sqliteCodec } from './sqlite-outbox-codec.ts';
import { insertRows } from './sqlite-outbox-insert.ts';
import { isDeclared, type Move, mover, rowWithKey } from './sqlite-outbox-move.ts';
import { sqliteQueue } from './sqlite-outbox-queue.ts';
import { writeInTurn } from './sqlite-pace.ts';
import { plainErase, sqliteRemover } from './sqlite-remover.ts';
import { rowScanner, type ScannedRow } from './sqlite-scanner.ts';
import { describeTable, hasTable, type TableShape } from './sqlite-schema.ts';
import { foldName, quote, type Sql } from './sqlite-sql.ts';
import { type Target, targetOf } from './sqlite-target.ts';
import { keyList } from './sqlite-walk.ts';

const ROWS_AT_ONCE = 500;

const linksOf = ({ cascade }: FieldPolicy): readonly CascadeLink[] => (typeof cascade === 'object' ? cascade : []);

export function sqliteOutbox(connection: SqliteConnection): OutboxStore {
  function checkLinks(parent: TableShape, links: readonly CascadeLink[]): void {
    for (const link of links) {
      isDeclared(connection, parent, link);
      checkLinks(describeTable(connection, link.collection), link.cascade);
    }
  }

  /** What `look` makes of each ref's row. A table that is gone has no rows. */
  async function lookUp<T>(refs: readonly Ref[], look: (table: TableShape, row: Sql) => T): Promise<(T | undefined)[]> {
    const results: (T | undefined)[] = [];
    for (const some of chunks(refs, ROWS_AT_ONCE)) {
      const found = await connection.read(() => {
        const names = [...new Set(some.map(({ collection }) => collection))].filter((name) =>
          hasTable(connection, name),
        );
        const tables = new Map(names.map((name) => [name, describeTable(connection, name)]));
        return some.map(({ collection, key }) => {
          const table = tables.get(collection);
          return table && look(table, byKey(table, JSON.parse(key)));
        });
      });
      results.push(...found);
    }
    return results;
  }

  return {
    codec: sqliteCodec(connection),
    queue: (policy) => sqliteQueue(connection, policy),
    covers: (policy, collection) => foldName(policy.collection) === foldName(collection),
    insert: (collection, versions) => insertRows(connection, collection, versions),
    children: (link, _from, parents, limit) => childPages(connection, link as CascadeLink, parents, limit),
    read: (refs) => lookUp(refs, (table, row) => rowReader(connection, table)(row)?.version),

    async exist(refs) {
      const found = await lookUp(refs, (table, { sql, params }) =>
        connection.value(`SELECT 1 FROM ${table.sql} WHERE ${sql}`, params),
      );
      return found.map(Boolean);
    },

    async remover(policy, intake) {
      await connection.read(() => checkLinks(targetOf(connection, policy).table, linksOf(policy)));
      // A target stands for one state of the schema.
      const movers = new WeakMap<Target, Move>();
      return sqliteRemover(connection, policy, (target, doomed) => {
        const move = movers.get(target) ?? mover(connection, target.table, linksOf(policy), intake, target.field.sql);
        movers.set(target, move);
        return move(doomed, (time) => ({ deadline: Number(readTime(time, policy)) + policy.keep }));
      });
    },

    finder(policy): Finder<ScannedRow & { ref: Ref }> {
      const { scan } = rowScanner(connection, policy, plainErase(connection));
      return {
        refOf: ({ ref }) => ref,
        async scan(range, after, limit) {
          const rows = await scan(range, after, limit);
          return connection.read(() => {
            const { table } = targetOf(connection, policy);
            return rows.map((row) => {
              const { sql, params } = rowWithKey(table, row.cells.slice(2, 2 + table.key.length));
              const [id = []] = connection.rows(`SELECT ${table.id.map(quote)} FROM ${table.sql} WHERE ${sql}`, params);
              return { ...row, ref: refOfRow(table, id) };
            });
          });
        },
      };
    },

    empty: (partition, deadline, limit, intake) =>
      writeInTurn(connection, () => {
        if (!hasTable(connection, partition)) return undefined;
        const table = describeTable(connection, partition);
        if (!connection.value(`SELECT 1 FROM ${table.sql} LIMIT 1`)) {
          connection.db.exec(`DROP TABLE ${table.sql}`);
          return undefined;
        }
        const key = keyList(table.key);
        const sql = `(${key}) IN (SELECT ${key} FROM ${table.sql} LIMIT +?)`;
        const some = { sql, params: [Math.min(limit, ROWS_AT_ONCE)] };
        const moved = mover(connection, table, [], intake)(some, () => ({ deadline })).length;
        if (moved > 0) return moved;
        throw new ShelflifeError('STORE', `SQLite would not delete the rows of "${table.name}".`, {
          hint: 'Drop the trigger that keeps them.',
        });
      }),
  };
}
