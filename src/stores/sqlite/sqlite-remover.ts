import pLimit from 'p-limit';
import { scanning } from '../../engine/scanning.ts';
import type { Pass, Remover, StepRequest, StepResult } from '../../engine/sweeper.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { rangesOf } from '../../policy/range.ts';
import { readTime } from '../../policy/time-format.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { isRefusal } from './sqlite-errors.ts';
import { awaitGap, TURN, writeInTurn } from './sqlite-pace.ts';
import { type Erase, rowScanner, unchanged } from './sqlite-scanner.ts';
import { byId } from './sqlite-schema.ts';
import { shrinkStep } from './sqlite-shrink.ts';
import { quote } from './sqlite-sql.ts';
import { ensureIndex, type Target, targetOf } from './sqlite-target.ts';
import { keyList, type Route, routeOf, slice } from './sqlite-walk.ts';

/** Rows to a DELETE. A step makes as many of these as fit into its turn. */
const SLICE = 128;
const MOST_DEADLINES = 200;

export const plainErase =
  (connection: SqliteConnection): Erase =>
  ({ table, field }, { sql, params }) =>
    connection.rows(`DELETE FROM ${table.sql} WHERE ${sql} RETURNING ${field.sql}`, params).map(([time]) => time);

/** Deletes numbers by range, without reading the rows. */
function rangePass(connection: SqliteConnection, policy: FieldPolicy, erase: Erase): Pass {
  let left: { source: string; route: Route } | undefined;

  function eraseSome({ cutoff, limit }: StepRequest): { times: unknown[]; source: string; route: Route } {
    const until = performance.now() + TURN;
    const target = targetOf(connection, policy);
    const { table, walk, index } = target;
    const [range] = rangesOf(policy, { cutoff });
    const times: unknown[] = [];
    if (!range || target.barren) return { times, source: walk.source, route: [] };

    const bounds = index && range;
    const key = table.key.map(({ name, sql }) => (name === null ? sql : quote(name))).join(', ');
    let route = left?.source === walk.source ? left.route : routeOf(walk, bounds);
    while (route.length > 0 && times.length < limit) {
      const next = slice(connection, walk, route, Math.min(SLICE, limit - times.length), bounds);
      const sql = `(${key}) IN (SELECT ${keyList(table.key)} ${next.sql}) AND ${target.inRange}`;
      times.push(...erase(target, { sql, params: [...next.params, range.min, range.max] }));
      route = next.rest;
      if (next.full && performance.now() > until) break;
    }
    return { times, source: walk.source, route };
  }

  return {
    async step(request) {
      const { times, ...rest } = await writeInTurn(connection, () => eraseSome(request));
      left = rest;
      const stride = Math.ceil(times.length / MOST_DEADLINES);
      const sample = times.filter((_, place) => place % stride === 0);
      const deadlines = sample.map((time) => Number(readTime(time, policy)) + policy.keep);
      return { removed: times.length, more: rest.route.length > 0, deadlines };
    },
  };
}

/**
 * Removes a policy's expired rows, through `erase`. A pass goes by range where it can and row by row where it must,
 * then builds the index if it had to do without, and then gives back the space.
 */
export function sqliteRemover(
  connection: SqliteConnection,
  policy: FieldPolicy,
  erase: Erase = plainErase(connection),
): Remover & Pick<ReturnType<typeof scanning>, 'earliest' | 'count'> {
  const scanner = rowScanner(connection, policy, erase);
  const byRow = scanning(policy, scanner);

  async function* steps(
    first: StepRequest,
    from: number | undefined,
  ): AsyncGenerator<StepResult, StepResult, StepRequest> {
    const { table, index, barren } = await connection.read(() => targetOf(connection, policy));
    const refusedBefore = scanner.refused.count;
    const rowPass = byRow.pass(index && from);
    let pass =
      policy.format === 'iso' || (table.hasTriggers && !barren) ? rowPass : rangePass(connection, policy, erase);
    let request = first;
    let result: StepResult;
    let removed = 0;
    for (;;) {
      await awaitGap(connection);
      const started = performance.now();
      try {
        result = { ...(await pass.step(request)), took: performance.now() - started };
      } catch (error) {
        if (pass === rowPass || !isRefusal(error)) throw error;
        pass = rowPass;
        continue;
      }
      removed += result.removed;
      if (!result.more) break;
      request = yield result;
    }

    const refused = scanner.refused.count - refusedBefore;
    const idle = { removed: 0, more: true, deadlines: [], took: TURN };
    // What follows may take long or fail, and the last rows must be counted first.
    if (!index || refused > 0) {
      yield { ...result, more: true };
      result = idle;
      await ensureIndex(connection, policy);
    }
    if (refused > 0) throw refusal(table.name, refused, scanner.refused.reason);
    while (removed > 0 && (await shrinkStep(connection))) {
      yield { ...result, more: true };
      result = idle;
    }
    return { ...result, more: false };
  }

  function evictOne(target: Target, id: unknown, cutoff: number): number {
    const row = byId(target.table, id);
    const value = connection.value(`SELECT ${target.field.sql} FROM ${target.table.sql} WHERE ${row.sql}`, row.params);
    const time = readTime(value, policy);
    if (typeof time !== 'number' || time + policy.keep > cutoff) return 0;
    return erase(target, unchanged(target, row, value)).length;
  }

  return {
    earliest: byRow.earliest,
    count: byRow.count,

    pass(from) {
      const inTurn = pLimit(1);
      let running: ReturnType<typeof steps> | undefined;
      return {
        step: (request) =>
          inTurn(async () => {
            running ??= steps(request, from);
            return (await running.next(request)).value ?? { removed: 0, more: false, deadlines: [] };
          }),
      };
    },

    evict: (ids, cutoff) =>
      connection.write(() => {
        const target = targetOf(connection, policy);
        return ids.reduce<number>((sum, id) => sum + evictOne(target, id, cutoff), 0);
      }),
  };
}

function refusal(table: string, count: number, reason: string): ShelflifeError {
  const rows = count === 1 ? '1 expired row' : `${count} expired rows`;
  return new ShelflifeError('STORE', `SQLite would not delete ${rows} of "${table}": ${reason}.`, {
    hint: 'The others are gone. Remove what refers to these, declare ON DELETE CASCADE, or spare them with `where`.',
  });
}
