import type { FieldPolicy } from '../../policy/policy.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { type Field, fieldOf } from './sqlite-field.ts';
import { findIndex, type IndexWalk, indexSql } from './sqlite-index.ts';
import { describeTable, type TableShape } from './sqlite-schema.ts';
import { allOf } from './sqlite-sql.ts';
import { tableWalk, tally, type Walk } from './sqlite-walk.ts';
import { whereTerms } from './sqlite-where.ts';

/** A policy as it applies to its table, as the schema now stands. */
export interface Target {
  readonly table: TableShape;
  readonly field: Field;
  /** Whether a row matches `where`. SQLite will not choose an index by it. */
  readonly matches: string;
  /** For numbers: whether a row matches `where` and its time lies between two parameters. */
  readonly inRange: string;
  /** The policy wants numbers from a column that holds only text, so nothing can expire. */
  readonly barren: boolean;
  readonly index: IndexWalk | undefined;
  /** Along the index if there is one, else through the whole table. */
  readonly walk: Walk;
}

/** An index on up to this many rows is built within a step's time. */
export const FEW_ROWS = 5000;
const MOST_COUNTED = 2_000_000;

const known = new WeakMap<FieldPolicy, { connection: SqliteConnection; version: unknown; target: Target }>();

/** Call it inside `read` or `write`. Throws if the table or a column is missing. */
export function targetOf(connection: SqliteConnection, policy: FieldPolicy): Target {
  const version = connection.value('PRAGMA main.schema_version');
  const cached = known.get(policy);
  if (cached?.connection === connection && cached.version === version) return cached.target;

  const table = describeTable(connection, policy.collection);
  const field = fieldOf(table, policy.field);
  const matches = `+(${allOf(whereTerms(table, policy.where, table.name))})`;
  const barren = field.affinity === 'text' && policy.format !== 'iso';
  const index = barren ? undefined : findIndex(connection, table, policy);
  // Without its affinity the column is not converted, and text and blobs sort above every number.
  const inRange = `+${field.sql} BETWEEN ? AND ? AND ${matches}`;
  const target = { table, field, matches, inRange, barren, index, walk: index ?? tableWalk(table) };
  known.set(policy, { connection, version, target });
  return target;
}

/** Counts a table's rows, up to about `cap`. */
export function countRows(connection: SqliteConnection, table: TableShape, cap: number): Promise<number> {
  return tally(connection, tableWalk(table), undefined, cap, ({ sql, params }) =>
    Number(connection.value(`SELECT count(*) FROM (SELECT 1 ${sql})`, params)),
  );
}

/** The number of rows: exact up to a few million, and beyond that judged by how densely those use their rowids. */
export async function sizeOf(connection: SqliteConnection, table: TableShape): Promise<number> {
  const { rowid, sql } = table;
  const counted = await countRows(connection, table, rowid ? MOST_COUNTED : Number.POSITIVE_INFINITY);
  if (!rowid || counted < MOST_COUNTED) return counted;
  return connection.read(() => {
    const span = `SELECT (SELECT max(${rowid}) FROM ${sql}) - 1.0 * (SELECT min(${rowid}) FROM ${sql})`;
    const sampled = `SELECT max(id) - 1.0 * min(id) FROM (SELECT ${rowid} AS id FROM ${sql} ORDER BY 1 LIMIT ${FEW_ROWS})`;
    const estimate = (FEW_ROWS * Number(connection.value(span))) / Number(connection.value(sampled));
    return Math.max(counted, Math.round(estimate));
  });
}

/** Creates the policy's index unless there is a suitable one. */
export async function ensureIndex(connection: SqliteConnection, policy: FieldPolicy): Promise<void> {
  const { table, index, barren } = await connection.read(() => targetOf(connection, policy));
  if (index || barren) return;
  const sql = await connection.read(() => indexSql(connection, table, policy));
  if ((await countRows(connection, table, FEW_ROWS)) < FEW_ROWS) await connection.write(() => connection.db.exec(sql));
  else await connection.execAside(sql);
}
