import type { Sweeper } from '../../engine/sweeper.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { rangesOf } from '../../policy/range.ts';
import { MOST_MILLIS, readTime } from '../../policy/time-format.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { probe } from './sqlite-probe.ts';
import { sqliteRemover } from './sqlite-remover.ts';
import { countRows, ensureIndex, FEW_ROWS, sizeOf, type Target, targetOf } from './sqlite-target.ts';
import { leastIn, tally } from './sqlite-walk.ts';

export function sqliteSweeper(connection: SqliteConnection, policy: FieldPolicy): Sweeper {
  const remover = sqliteRemover(connection, policy);
  const readTarget = (): Promise<Target> => connection.read(() => targetOf(connection, policy));

  return {
    pass: remover.pass,
    evict: remover.evict,
    probe: () => probe(connection, policy),
    size: async () => sizeOf(connection, (await readTarget()).table),

    async check() {
      const { table, index, barren } = await readTarget();
      if (index || barren) return undefined;
      const description = `(${policy.field}) on ${table.name}${policy.where.length > 0 ? ', partial' : ''}`;
      return { description, records: await sizeOf(connection, table) };
    },

    async prepare(options?: { sweeping?: boolean }) {
      // Building an index locks out other writers throughout. The pass builds it later, on the rows that are left.
      const { table, index } = await readTarget();
      if (index || (options?.sweeping && (await countRows(connection, table, FEW_ROWS)) >= FEW_ROWS)) return;
      await ensureIndex(connection, policy);
    },

    async earliest(span) {
      const { index, barren } = await readTarget();
      if (barren) return undefined;
      if (!index) return span.cutoff;
      if (policy.format === 'iso') return remover.earliest(span);
      const [range] = rangesOf(policy, { cutoff: MOST_MILLIS, from: span.from });
      const time = range && readTime(await connection.read(() => leastIn(connection, index, range)), policy);
      return typeof time === 'number' ? time + policy.keep : undefined;
    },

    async count(cutoff, cap) {
      const { index, barren, walk, inRange } = await readTarget();
      if (policy.format === 'iso') return remover.count(cutoff, cap);
      const [range] = rangesOf(policy, { cutoff });
      if (barren || !range) return 0;
      const [test, ends] = index ? ['1', []] : [inRange, [range.min, range.max]];
      return tally(connection, walk, index && range, cap, ({ sql, params }) =>
        Number(connection.value(`SELECT total(due) FROM (SELECT ${test} AS due ${sql})`, [...ends, ...params])),
      );
    },
  };
}
