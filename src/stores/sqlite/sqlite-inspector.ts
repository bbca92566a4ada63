import type { Finding } from '../../doctor/finding.ts';
import type { Inspector, StoredRecord } from '../../doctor/inspector.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { valueAt } from '../../policy/field-path.ts';
import { rangesOf } from '../../policy/range.ts';
import { MOST_MILLIS } from '../../policy/time-format.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { fieldOf, jsonPath } from './sqlite-field.ts';
import { OWN_FILE } from './sqlite-file.ts';
import { writeInTurn } from './sqlite-pace.ts';
import { byId, describeTable, findColumn, showId, type TableShape, tableNames, toId } from './sqlite-schema.ts';
import { allOf, bindable, narrowed, quote } from './sqlite-sql.ts';
import { countRows, targetOf } from './sqlite-target.ts';
import { firstOf, keyList, routeOf, tableWalk } from './sqlite-walk.ts';

const SAMPLE = 300;
const AT_EACH_END = 50;
const PAGE = 250;
/** A longer cell is left out of a record, unless a policy reads it. */
const LONGEST_CELL = 16_000;
const MUCH_SPACE = 4 * 2 ** 20;

/** Reads rows as records, in which each of `fields` is also found under its own name, however the column is spelled. */
function read(
  connection: SqliteConnection,
  table: TableShape,
  from: { sql: string; params: readonly unknown[] },
  fields: readonly string[] = [],
): StoredRecord[] {
  const cells = table.columns.map(
    ({ name }) => `CASE WHEN length(${quote(name)}) <= ${LONGEST_CELL} THEN ${quote(name)} END`,
  );
  const names = [...table.columns.map(({ name }) => name), ...fields];
  const selected = [
    keyList(table.key),
    ...table.id.map(quote),
    ...cells,
    ...fields.map((name) => fieldOf(table, name).sql),
  ];
  return connection.rows(`SELECT ${selected.join(', ')} ${from.sql}`, from.params).map((row) => {
    const handle = row.splice(0, table.key.length);
    const id = showId(toId(row.splice(0, table.id.length)));
    const values = row.map((cell, place) => (place < cells.length ? parsed(cell) : narrowed(cell)));
    return { id, handle, data: Object.fromEntries(names.map((name, place) => [name, values[place]])) };
  });
}

function parsed(cell: unknown): unknown {
  if (typeof cell !== 'string' || !cell.startsWith('{')) return narrowed(cell);
  try {
    return JSON.parse(cell);
  } catch {
    return cell;
  }
}

const byKey = (table: TableShape): string => allOf(table.key.map(({ sql }) => `${sql} = ?`));

/** Rows at even steps through the rowids, or else from the start, since SQLite cannot seek to a random row. */
function spread(
  connection: SqliteConnection,
  table: TableShape,
): { records: StoredRecord[]; total: number | undefined } {
  const { rowid, sql } = table;
  if (!rowid)
    return { records: read(connection, table, { sql: `FROM ${sql} LIMIT ${SAMPLE}`, params: [] }), total: undefined };
  const [first, last] = ['min', 'max'].map((end) => connection.value(`SELECT ${end}(${rowid}) FROM ${sql}`)) as [
    bigint,
    bigint,
  ];
  const wanted = Array.from(
    { length: SAMPLE },
    (_, step) => first + ((last - first) * BigInt(step)) / BigInt(SAMPLE - 1),
  );
  const next = `SELECT (SELECT min(${rowid}) FROM ${sql} WHERE ${rowid} >= _shelflife.value) FROM json_each(?) AS _shelflife`;
  const records = read(connection, table, { sql: `FROM ${sql} WHERE ${rowid} IN (${next})`, params: [`[${wanted}]`] });
  // The share of these rowids that are in use tells how many rows there are.
  const hits = records.filter(({ handle }) => wanted.includes((handle as [bigint])[0])).length;
  return { records, total: hits > SAMPLE / 10 ? Math.round((Number(last - first + 1n) * hits) / SAMPLE) : undefined };
}

function checkSpace(connection: SqliteConnection): Finding[] {
  const pragma = (name: string): number => Number(connection.value(`PRAGMA main.${name}`));
  const [free, all] = [pragma('freelist_count') * pragma('page_size'), pragma('page_count') * pragma('page_size')];
  const incremental = pragma('auto_vacuum') === 2;
  if (free < MUCH_SPACE || free < all / 4) return [];
  const megabytes = (bytes: number): string => `${Math.round(bytes / 2 ** 20).toLocaleString('en')} MB`;
  const fix = incremental
    ? pragma('application_id') === OWN_FILE
      ? 'The next sweep gives it back.'
      : 'To give it back, run: PRAGMA incremental_vacuum'
    : 'To give it back, run VACUUM while nothing else writes. It needs as much free disk space as the data takes.';
  const message = `${megabytes(free)} of the file's ${megabytes(all)} are free pages, which new rows will reuse.`;
  return [{ code: 'free-space', severity: 'info', collection: null, message, fix }];
}

export function sqliteInspector(connection: SqliteConnection): Inspector {
  return {
    checks: () => connection.read(() => checkSpace(connection)),

    collections: (limit) =>
      connection.read(() => {
        const ordinary = connection
          .rows("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'")
          .flat();
        return tableNames(connection)
          .filter((name) => ordinary.includes(name))
          .sort()
          .slice(0, limit);
      }),

    async sample(name) {
      const table = await connection.read(() => describeTable(connection, name));
      const total = await countRows(connection, table, SAMPLE + 1);
      if (total > SAMPLE) return connection.read(() => spread(connection, table));
      const all = { sql: `FROM ${table.sql} LIMIT ${SAMPLE}`, params: [] };
      return { records: await connection.read(() => read(connection, table, all)), total };
    },

    extremes: (policy) =>
      connection.read(() => {
        const { table, index } = targetOf(connection, policy);
        const [range] = rangesOf(policy, { cutoff: MOST_MILLIS });
        const [leg] = index ? routeOf(index, range) : [];
        if (!index || !leg) return [];
        const backwards = { ...index, keys: index.keys.map((key) => ({ ...key, descending: !key.descending })) };
        return [index, backwards].flatMap((walk) =>
          read(connection, table, firstOf(walk, leg, AT_EACH_END), [policy.field]),
        );
      }),

    find: (policy, id) =>
      connection.read(() => {
        const { table } = targetOf(connection, policy);
        // A column with no type holds the number 7 and the text '7' apart.
        const spellings = (text: string): unknown[] => [
          text,
          ...(/^-?\d{1,18}$/.test(text) ? [BigInt(text)] : []),
          ...(/^([\da-f]{2})+$/i.test(text) ? [Buffer.from(text, 'hex')] : []),
        ];
        const parts = typeof id === 'string' && table.id.length > 1 ? id.split(',') : [id].flat();
        if (parts.length !== table.id.length) {
          throw new ShelflifeError('USAGE', `An id in "${table.name}" has ${table.id.length} parts.`, {
            hint: `Give ${table.id.join(',')}.`,
          });
        }
        const choices = parts.map((part) => (typeof part === 'string' ? spellings(part) : [part]));
        const ids = choices.reduce<unknown[][]>(
          (made, some) => made.flatMap((start) => some.map((one) => [...start, one])),
          [[]],
        );
        const fields = [policy, ...policy.where].map(({ field }) => field);
        return ids
          .map((one) => byId(table, one))
          .flatMap(({ sql, params }) =>
            read(connection, table, { sql: `FROM ${table.sql} WHERE ${sql}`, params }, fields),
          )[0];
      }),

    matches: (policy, { handle }) =>
      connection.read(() => {
        const { table, matches } = targetOf(connection, policy);
        return !!connection.value(`SELECT ${matches} FROM ${table.sql} WHERE ${byKey(table)}`, handle as unknown[]);
      }),

    isIndexed: (name, field) =>
      connection.read(() => {
        const table = describeTable(connection, name);
        const query = `EXPLAIN QUERY PLAN SELECT 1 FROM ${table.sql} WHERE ${fieldOf(table, field).sql} = 0`;
        return connection.db.prepare(query).raw().all().join().includes('SEARCH');
      }),

    async *misfits(policy) {
      const { table, field, barren } = await connection.read(() => targetOf(connection, policy));
      if (barren) {
        throw new ShelflifeError(
          'UNSUPPORTED',
          `"${field.column}" is a TEXT column, which turns every number into text.`,
          {
            hint: 'Give the policy `format: iso`, or change the type of the column.',
          },
        );
      }
      if (field.sql === table.rowid || findColumn(table.columns, field.column)?.generated) return;
      const walk = tableWalk(table);
      const narrow = { ...table, columns: table.columns.filter(({ name }) => name === field.column) };
      for (let route = routeOf(walk); route[0]; ) {
        const from = firstOf(walk, route[0], PAGE);
        const page = await connection.read(() => read(connection, narrow, from, [policy.field]));
        route = page.length === PAGE ? routeOf(walk, undefined, page.at(-1)?.handle as unknown[]) : route.slice(1);
        yield page;
      }
    },

    rewrite: (policy, rewrites) =>
      writeInTurn(connection, () => {
        const { table, field } = targetOf(connection, policy);
        const value = field.path.length > 0 ? `json_set(${field.columnSql}, ${jsonPath(field.path)}, ?)` : '?';
        // ABORT overrides the column's own conflict clause, which could replace, and so delete, another row.
        const sql = `UPDATE OR ABORT ${table.sql} SET ${field.columnSql} = ${value}
          WHERE ${byKey(table)} AND +${field.sql} COLLATE BINARY = ?`;
        return rewrites.reduce((count, { record, value }) => {
          const params = [
            bindable(value),
            ...(record.handle as unknown[]),
            bindable(valueAt(record.data, policy.field)),
          ];
          return count + connection.run(sql, params);
        }, 0);
      }),
  };
}
