import pLimit from 'p-limit';
import { scanning } from '../../engine/scanning.ts';
import type { Remover, StepRequest, StepResult } from '../../engine/sweeper.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { readTime } from '../../policy/time-format.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { countErased, type Erase, unchanged } from './sqlite-erase.ts';
import { isRefusal } from './sqlite-errors.ts';
import { workWatch } from './sqlite-pace.ts';
import { rangePass } from './sqlite-range.ts';
import { rowScanner } from './sqlite-scanner.ts';
import { byId } from './sqlite-schema.ts';
import { shrinkStep } from './sqlite-shrink.ts';
import { ensureIndex, type Target, targetOf } from './sqlite-target.ts';

export { plainErase } from './sqlite-erase.ts';

/**
 * Removes a policy's expired rows, through `erase`. A pass goes by range where it can and row by row where it must,
 * then builds the index if it had to do without, and then gives back the space.
 */
export function sqliteRemover(
  connection: SqliteConnection,
  policy: FieldPolicy,
  erase?: Erase,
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
      const watch = workWatch(connection);
      try {
        result = { ...(await pass.step(request)), took: watch() };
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
    const idle = { removed: 0, more: true, deadlines: [], took: 0 };
    // What follows may take long or fail, and the last rows must be counted first.
    if (!(index || barren) || refused > 0) {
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
    return countErased(connection, target, unchanged(target, row, value), erase);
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
