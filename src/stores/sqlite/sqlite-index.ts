import { createHash } from 'node:crypto';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { fieldOf } from './sqlite-field.ts';
import { sortKeys, type TableShape } from './sqlite-schema.ts';
import { allOf, foldName, quote } from './sqlite-sql.ts';
import { firstOf, routeOf, type Walk } from './sqlite-walk.ts';
import { whereTerms } from './sqlite-where.ts';

export interface IndexWalk extends Walk {
  readonly name: string;
  /** It holds the records that have no time too. */
  readonly hasNulls: boolean;
}

/** The index that shelflife would make. With `where` it is partial, so that spared records are never read again. */
function ownIndex(table: TableShape, policy: FieldPolicy): { key: string; definition: string; hash: string } {
  const field = fieldOf(table, policy.field);
  const key = field.path.length > 0 ? field.sql : `${field.sql} COLLATE \`BINARY\``;
  const where = policy.where.length > 0 ? ` WHERE ${allOf(whereTerms(table, policy.where))}` : '';
  const definition = `${quote(table.name)} (${key})${where}`;
  return { key, definition, hash: createHash('sha256').update(definition).digest('hex').slice(0, 8) };
}

function indexesOf(connection: SqliteConnection, table: TableShape): [name: string, sql: string | null][] {
  return connection.rows(
    `SELECT list.name, made.sql FROM pragma_index_list(?, 'main') AS list
     LEFT JOIN main.sqlite_schema AS made ON made.name = list.name AND made.type = 'index' AND list.partial`,
    [table.name],
  );
}

/** Whether SQLite agrees that it can seek along the walk. It refuses a partial index that may lack some rows. */
function canSeek(connection: SqliteConnection, walk: Walk): boolean {
  const [leg = { sql: '', params: [] }] = routeOf(walk, { min: 0, max: 0 });
  const { sql, params } = firstOf(walk, leg, 1);
  try {
    const plan = connection.db.prepare(`EXPLAIN QUERY PLAN SELECT 1 ${sql}`).raw().all(params).join();
    return /SEARCH .*>\? AND .*<\?\)/s.test(plan) && !plan.includes('USE TEMP B-TREE');
  } catch (error) {
    if (/no query solution|no such collation/.test(String(error))) return false;
    throw error;
  }
}

/** An index, ours or the user's, that gives the records that match `where` in the order of their times. */
export function findIndex(connection: SqliteConnection, table: TableShape, policy: FieldPolicy): IndexWalk | undefined {
  const own = ownIndex(table, policy);
  const filter = whereTerms(table, policy.where, table.name);
  const conditions = policy.where.map(({ field, operator }) => ({ ...fieldOf(table, field), operator }));
  if (fieldOf(table, policy.field).sql === table.rowid && filter.length === 0) {
    return { name: 'rowid', source: `${table.sql} NOT INDEXED`, filter, keys: table.key, hasNulls: true };
  }

  for (const [name, partial] of indexesOf(connection, table)) {
    const ours = name.startsWith('_shelflife_') && name.endsWith(own.hash);
    const all = sortKeys(connection, name, table.rowid);
    const place = ours ? 0 : all.findIndex((key) => key.sql === own.key);
    const [time, ...ties] = all.slice(place);
    if (place < 0 || !time || ties.some((key) => key.sql === '')) continue;

    const leading = all.slice(0, place).map((key) => key.name);
    const predicate = foldName(partial?.split(/\bWHERE\b/i).at(-1) ?? '');
    const narrowsAll = conditions.every(
      ({ column, path, operator }) =>
        path.length === 0 && ((operator === '$eq' && leading.includes(column)) || predicate.includes(foldName(column))),
    );
    // An index that runs from late to early is read backwards.
    const keys = [{ ...time, sql: own.key }, ...ties].map((key) => ({
      ...key,
      descending: key.descending !== time.descending,
    }));
    const walk = { name, source: `${table.sql} INDEXED BY ${quote(name)}`, filter, keys, hasNulls: ours || !partial };
    if ((ours || narrowsAll) && canSeek(connection, walk)) return walk;
  }
  return undefined;
}

/** SQL that makes the policy's index, and drops any that was made for an earlier form of the policy. */
export function indexSql(connection: SqliteConnection, table: TableShape, policy: FieldPolicy): string {
  const { definition, hash } = ownIndex(table, policy);
  const prefix = `_shelflife_${policy.name.replaceAll('\0', '')}_`;
  const outdated = indexesOf(connection, table).filter(
    ([name]) => name.slice(0, -8) === prefix && !name.endsWith(hash),
  );
  return [
    `CREATE INDEX IF NOT EXISTS main.${quote(prefix + hash)} ON ${definition}`,
    ...outdated.map(([name]) => `DROP INDEX IF EXISTS main.${quote(name)}`),
  ].join(';');
}
