import type { SqliteConnection } from './sqlite-connection.ts';
import type { SortKey, TableShape } from './sqlite-schema.ts';
import { allOf, type Sql } from './sqlite-sql.ts';

/** A way through a table in a unique order, in which SQLite can find any place without reading up to it. */
export interface Walk {
  /** The table, and the index to use. */
  readonly source: string;
  /** Terms that the index needs. */
  readonly filter: readonly string[];
  readonly keys: readonly SortKey[];
}

/** Values of a walk's first key, both ends included. */
export interface Bounds {
  readonly min: unknown;
  readonly max: unknown;
}

/** What is left of a walk: conditions for one seek each, in order. */
export type Route = readonly Sql[];

export function tableWalk(table: TableShape): Walk {
  return { source: `${table.sql} NOT INDEXED`, filter: [], keys: table.key };
}

export const keyList = (keys: readonly SortKey[]): string => keys.map((key) => key.sql).join(', ');

/**
 * The way through the rows that come after the one with the keys `after`. Comparing all keys as one row value would
 * be shorter, but SQLite would then read every row with an equal deadline again for each step.
 */
export function routeOf({ keys }: Walk, bounds?: Bounds, after?: readonly unknown[]): Route {
  const first = keys[0]?.sql;
  if (!after) {
    return [bounds ? { sql: `${first} BETWEEN ? AND ?`, params: [bounds.min, bounds.max] } : { sql: '1', params: [] }];
  }
  const legs = keys.map(({ sql, descending }, place): Sql[] => {
    const leg = (test: string, ...params: unknown[]): Sql => ({
      sql: allOf([...keys.slice(0, place).map((key) => `${key.sql} IS ?`), `${sql} ${test}`]),
      params: [...after.slice(0, place), ...params],
    });
    const value = after[place];
    if (place === 0 && bounds) return [leg(`> ? AND ${sql} <= ?`, value, bounds.max)];
    if (descending) return value === null ? [] : [leg('< ?', value), leg('IS NULL')];
    return [value === null ? leg('IS NOT NULL') : leg('> ?', value)];
  });
  return legs.reverse().flat();
}

/** `FROM … LIMIT` for the first rows of one leg of a route. */
export function firstOf({ source, filter, keys }: Walk, leg: Sql, limit: number): Sql {
  const order = keys.map(({ sql, descending }) => (descending ? `${sql} DESC` : sql)).join(', ');
  // A bare parameter as the limit has SQLite plan the statement again for each value.
  const sql = `FROM ${source} WHERE ${allOf([...filter, leg.sql])} ORDER BY ${order} LIMIT +?`;
  return { sql, params: [...leg.params, limit] };
}

/** The least value of a walk's first key within bounds, in one seek. */
export function leastIn(connection: SqliteConnection, walk: Walk, bounds: Bounds): unknown {
  const { sql, params } = firstOf(walk, routeOf(walk, bounds)[0] as Sql, 1);
  return connection.value(`SELECT ${walk.keys[0]?.sql} ${sql}`, params);
}

export interface Slice extends Sql {
  /** It holds as many rows as were asked for. */
  readonly full: boolean;
  readonly rest: Route;
}

/** Cuts at most `size` rows from the start of a route that is not empty, without bringing them into JavaScript. */
export function slice(connection: SqliteConnection, walk: Walk, route: Route, size: number, bounds?: Bounds): Slice {
  const [leg, ...later] = route as [Sql, ...Sql[]];
  const { sql, params } = firstOf(walk, leg, 1);
  const [last] = connection.rows(`SELECT ${keyList(walk.keys)} ${sql} OFFSET ?`, [...params, size - 1]);
  return { ...firstOf(walk, leg, size), full: !!last, rest: last ? routeOf(walk, bounds, last) : later };
}

/** Adds up what `measure` gives for each slice, letting other work run in between. It may stop at `cap`. */
export async function tally(
  connection: SqliteConnection,
  walk: Walk,
  bounds: Bounds | undefined,
  cap: number,
  measure: (slice: Sql) => number,
): Promise<number> {
  let total = 0;
  let size = 256;
  for (let route = routeOf(walk, bounds); route.length > 0 && total < cap; ) {
    await connection.read(() => {
      const started = performance.now();
      const next = slice(connection, walk, route, size, bounds);
      total += measure(next);
      route = next.rest;
      if (next.full) size = performance.now() - started < 2 ? Math.min(size * 2, 8192) : Math.ceil(size / 2);
    });
  }
  return total;
}
