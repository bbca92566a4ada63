import type { Core } from '../../engine/core.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { isGroup } from '../../policy/options.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { fieldOf } from './sqlite-field.ts';
import { liveSql } from './sqlite-live.ts';
import { describeTable, toId } from './sqlite-schema.ts';
import { allOf, bindable, quote } from './sqlite-sql.ts';

/** The values of a unique key, by column. */
export type UniqueKey = Readonly<Record<string, string | number | bigint | Buffer | null>>;

const isValue = (value: unknown): boolean =>
  value === null || Buffer.isBuffer(value) || ['string', 'number', 'bigint'].includes(typeof value);

/** Removes the expired rows that hold a key, as a sweep would, and gives their number. */
export async function makeWay(
  connection: SqliteConnection,
  core: Core,
  policies: readonly FieldPolicy[],
  key: UniqueKey,
): Promise<number> {
  const values = isGroup(key) ? Object.values(key) : [];
  if (values.length === 0 || !values.every(isValue)) {
    throw new ShelflifeError('USAGE', 'makeWay() takes the columns of a key, each with its value.', {
      hint: "Write makeWay({ phone: '+15550100' }).",
    });
  }
  let removed = 0;
  for (const policy of policies) {
    const now = await core.clock.now();
    const holders = await connection.read(() => {
      const table = describeTable(connection, policy.collection);
      const holds = allOf(Object.keys(key).map((column) => `${fieldOf(table, column).sql} = ?`));
      const live = liveSql(table, [policy], table.name, '@now');
      const sql = `SELECT ${table.id.map(quote).join()} FROM ${table.sql} WHERE ${holds} AND NOT ${live}`;
      return connection.statement(sql).all(values.map(bindable), { now: bindable(now) }) as unknown[][];
    });
    removed += await core.evict(policy, holders.map(toId));
  }
  return removed;
}
