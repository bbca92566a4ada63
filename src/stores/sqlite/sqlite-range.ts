import type { Pass, StepResult } from '../../engine/sweeper.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { type Range, rangesOf } from '../../policy/range.ts';
import { readTime } from '../../policy/time-format.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { countErased, type Erase, plainErase } from './sqlite-erase.ts';
import { writeInTurn } from './sqlite-pace.ts';
import { quote, type Sql } from './sqlite-sql.ts';
import { type Target, targetOf } from './sqlite-target.ts';
import { keyList, leastIn, type Route, routeOf, slice } from './sqlite-walk.ts';

/** Rows to a DELETE. A step makes as many of these as fit into its turn. */
const SLICE = 128;
/** Having SQLite return the times of the rows slows a DELETE by half, so only one in so many does. */
const SAMPLE_EVERY = 32;

/** The rows of a slice that are expired. */
function doomedIn({ table, inRange }: Target, rows: Sql, range: Range): Sql {
  const key = table.key.map(({ name, sql }) => (name === null ? sql : quote(name))).join(', ');
  const sql = `(${key}) IN (SELECT ${keyList(table.key)} ${rows.sql}) AND ${inRange}`;
  return { sql, params: [...rows.params, range.min, range.max] };
}

/** Deletes numbers by range, without reading the rows. */
export function rangePass(connection: SqliteConnection, policy: FieldPolicy, erase: Erase | undefined): Pass {
  let left: { source: string; route: Route } | undefined;

  /** A pass with nothing to do, such as most of those after a write, takes no lock. */
  function isClear(range: Range): boolean {
    const { index, barren } = targetOf(connection, policy);
    return barren || (!!index && leastIn(connection, index, range) === undefined);
  }

  function eraseSome(range: Range, limit: number, hasTime: () => boolean): [StepResult, typeof left] {
    const target = targetOf(connection, policy);
    const { walk } = target;
    const bounds = target.index && range;
    const times: unknown[] = [];
    let route = target.barren ? [] : left?.source === walk.source ? left.route : routeOf(walk, bounds);
    let removed = 0;
    for (let made = 0; route.length > 0 && removed < limit; made++) {
      const next = slice(connection, walk, route, Math.min(SLICE, limit - removed), bounds);
      const doomed = doomedIn(target, next, range);
      if (made % SAMPLE_EVERY === 0 || removed === 0) {
        const sample = (erase ?? plainErase(connection))(target, doomed);
        times.push(...sample);
        removed += sample.length;
      } else {
        removed += countErased(connection, target, doomed, erase);
      }
      route = next.rest;
      if (next.full && !hasTime()) break;
    }
    const deadlines = times.map((time) => Number(readTime(time, policy)) + policy.keep);
    return [
      { removed, more: route.length > 0, deadlines },
      { source: walk.source, route },
    ];
  }

  return {
    async step({ cutoff, limit }) {
      const [range] = rangesOf(policy, { cutoff });
      if (!range || (!left && (await connection.read(() => isClear(range)))))
        return { removed: 0, more: false, deadlines: [] };
      // The place moves on only once the transaction is committed.
      const [result, place] = await writeInTurn(connection, (hasTime) => eraseSome(range, limit, hasTime));
      left = place;
      return result;
    },
  };
}
