import { distance } from 'fastest-levenshtein';
import type { Probe } from '../../engine/sweeper.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { formatThatFits, LEAST_MILLIS, LEAST_SECONDS, MOST_MILLIS, readTime } from '../../policy/time-format.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { jsonAt } from './sqlite-field.ts';
import { showId, toId } from './sqlite-schema.ts';
import { allOf, foldName, narrowed, quote } from './sqlite-sql.ts';
import { type Target, targetOf } from './sqlite-target.ts';
import { keyList } from './sqlite-walk.ts';

const SAMPLE = 1000;
const MOST_IDS = 3;

/** Where, in SQLite's order of all values, one kind of value ends and another begins. */
const EDGES = ['-9e999', '1', LEAST_SECONDS, LEAST_MILLIS, MOST_MILLIS, "''", "'1000-'", "'2100-'", "x''"];

/** `FROM … LIMIT` clauses that between them meet each kind of value: a few seeks, or else both ends of the table. */
function samples({ table, index }: Target): string[] {
  const ends = [false, true].map((backwards) => {
    const order = table.key.map(({ sql, descending }) => (descending === backwards ? sql : `${sql} DESC`));
    return `FROM ${table.sql} ORDER BY ${order.join(', ')} LIMIT ${SAMPLE}`;
  });
  if (!index) return ends;
  const time = index.keys[0]?.sql;
  const within = (test: string): string =>
    `FROM ${index.source} WHERE ${allOf([...index.filter, `${time} ${test}`])} ORDER BY ${time} LIMIT ${SAMPLE}`;
  const kinds = EDGES.map((edge, place) => {
    const next = EDGES[place + 1];
    return within(next === undefined ? `>= ${edge}` : `>= ${edge} AND ${time} < ${next}`);
  });
  return [...(index.hasNulls ? [within('IS NULL')] : ends), ...kinds];
}

/** The dotted names inside a few records' JSON column. */
function namesInJson(connection: SqliteConnection, { table, field }: Target): string[] {
  const paths = connection.rows<[string]>(
    `SELECT DISTINCT fullkey FROM (SELECT ${field.columnSql} AS text FROM ${table.sql} LIMIT 20),
     json_tree(CASE WHEN json_valid(text) THEN text END) WHERE fullkey NOT LIKE '%[%' AND fullkey <> '$' LIMIT 200`,
  );
  return paths.map(([path]) => field.column + path.slice(1).replaceAll('"', ''));
}

/** An empty column is seldom a mistake, as with `deleted_at`, unless one of nearly the same name holds times. */
function filledTwins(connection: SqliteConnection, { table, field }: Target): string[] {
  const holdsTimes = (name: string): boolean =>
    connection.rows(`SELECT ${quote(name)} FROM ${table.sql} LIMIT 20`).some(([value]) => formatThatFits(value));
  return table.columns
    .map(({ name }) => name)
    .filter((name) => name !== field.column && distance(foldName(name), foldName(field.column)) <= 2)
    .filter(holdsTimes);
}

/** Looks for rows whose field holds no time in the policy's format. */
export async function probe(connection: SqliteConnection, policy: FieldPolicy): Promise<Probe> {
  const target = await connection.read(() => targetOf(connection, policy));
  const { table, field, matches } = target;
  const inJson = field.path.length > 0;
  const present = inJson ? `${jsonAt('json_type', field.columnSql, field.path)} IS NOT NULL` : '1';
  const value = `CASE WHEN typeof(${field.sql}) IN ('text', 'blob') THEN substr(${field.sql}, 1, 100) ELSE ${field.sql} END`;
  const columns = `${value}, ${present}, ${matches}, ${table.id.map(quote).join(', ')}, ${keyList(table.key)}`;

  const groups = new Map<string, { value: unknown; count: number; atLeast: boolean; ids: string[] }>();
  const seen = new Set<string>();
  let anyPresent = false;
  for (const from of samples(target)) {
    const rows = await connection.read(() => connection.rows(`SELECT ${columns} ${from}`));
    for (const [stored, isPresent, isMatch, ...keys] of rows) {
      anyPresent ||= inJson ? !!isPresent : stored !== null;
      const held = isPresent ? narrowed(stored) : undefined;
      const problem = readTime(held, policy);
      if (!isMatch || typeof problem === 'number') continue;
      const kind = `${problem} ${formatThatFits(held)}`;
      const group = groups.get(kind) ?? { value: held, count: 0, atLeast: false, ids: [] };
      groups.set(kind, group);
      group.atLeast ||= rows.length === SAMPLE;
      if (seen.size === seen.add(showId(keys)).size) continue;
      if (group.count++ < MOST_IDS) group.ids.push(showId(toId(keys.slice(0, table.id.length))));
    }
  }
  const suspects = [...groups.values()];
  if (anyPresent || suspects.length === 0) return { suspects };
  const otherFields = await connection.read(() => (inJson ? namesInJson : filledTwins)(connection, target));
  return inJson || otherFields.length > 0 ? { suspects, otherFields } : { suspects };
}
