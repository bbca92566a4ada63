import { scanning } from '../../engine/scanning.ts';
import { HORIZON, type Pass, type Sweeper } from '../../engine/sweeper.ts';
import { valueAt } from '../../policy/field-path.ts';
import type { Span } from '../../policy/range.ts';
import { CODES, serverCode } from './mongodb-errors.ts';
import { filterWith, projectionOf } from './mongodb-filter.ts';
import { describeIndex } from './mongodb-index.ts';
import { createIndex } from './mongodb-layout.ts';
import { rangePass } from './mongodb-pass.ts';
import { probe } from './mongodb-probe.ts';
import { textScanner } from './mongodb-scanner.ts';
import type { Target } from './mongodb-target.ts';

type Path = Pick<Sweeper, 'pass' | 'evict' | 'earliest' | 'count'>;

const LOOK_LIMIT = 200;

/** Dates, numbers and ObjectIds, which the server compares by itself. */
function rangePath(target: Target): Path {
  const { policy } = target;
  return {
    pass: (from) => rangePass(target, from),

    async evict(ids, cutoff) {
      const bounds = await target.bounds({ cutoff });
      return bounds ? target.deleteIds(ids, filterWith(policy, bounds)) : 0;
    },

    async earliest({ cutoff, from }: Span) {
      const bounds = await target.bounds({ cutoff: cutoff + HORIZON, from });
      if (!bounds) return undefined;
      // To sort by arrays, the server would read the whole backlog.
      const unsorted = await target.isMultikey();
      const found = await target.find(filterWith(policy, bounds), {
        projection: projectionOf(policy, false),
        ...(unsorted ? { limit: LOOK_LIMIT } : { limit: 1, sort: [[policy.field, 1]] }),
      });
      const deadlines = found.map((record) => target.deadlineOf(record) ?? cutoff);
      if (found.length === LOOK_LIMIT) deadlines.push(cutoff);
      return found.length > 0 ? Math.min(...deadlines) : undefined;
    },

    async count(cutoff, cap) {
      const bounds = await target.bounds({ cutoff });
      if (!bounds || cap < 1) return 0;
      const limit = cap < Number.MAX_SAFE_INTEGER ? { limit: Math.ceil(cap) } : {};
      return target.query((collection, options) =>
        collection.countDocuments(filterWith(policy, bounds), { ...options, ...limit }),
      );
    },
  };
}

/** ISO text, which has to be read. */
function textPath(target: Target): Path {
  const { policy } = target;
  const scanner = textScanner(target);
  const { pass, earliest } = scanning(policy, scanner);
  const projection = projectionOf(policy, true);
  const isDue = (record: object, cutoff: number): boolean => (target.deadlineOf(record) ?? Infinity) <= cutoff;
  return {
    pass,
    earliest,

    async evict(ids, cutoff) {
      const [filter, options] = await target.byIds(ids, {});
      const found = await target.query((collection) => collection.find(filter, { ...options, projection }).toArray());
      const due = found.filter((record) => isDue(record, cutoff));
      const records = due.map((record) => ({ id: record._id, value: valueAt(record, policy.field) }));
      return (await scanner.remove(records, cutoff)).length;
    },

    // One unsorted cursor, as counting comes before the index, and each sorted page would read the whole collection.
    async count(cutoff, cap) {
      const bounds = await target.bounds({ cutoff });
      if (!bounds) return 0;
      return target.query(async (collection, options) => {
        let count = 0;
        const cursor = collection.find(filterWith(policy, bounds), { ...options, projection, batchSize: 2000 });
        for await (const record of cursor) if (isDue(record, cutoff) && ++count >= cap) break;
        return count;
      });
    },
  };
}

export function mongodbSweeper(target: Target): Sweeper {
  const { connection, policy } = target;
  const path = policy.format === 'iso' ? textPath(target) : rangePath(target);
  const size = (): Promise<number> => target.query((collection) => collection.estimatedDocumentCount());
  // Deleting single measurements would rewrite their buckets, which the server's own TTL drops whole.
  const leftToServer = async (): Promise<boolean> => (await target.layout()).timeSeries;

  return {
    evict: path.evict,
    count: path.count,
    size,

    async check() {
      const { wanted } = await target.layout(true);
      return wanted && { description: describeIndex(wanted, policy.collection), records: await size() };
    },

    async prepare({ sweeping = false } = {}) {
      // A pass that misses its index has the layout read again, so `check`'s reading is good enough before one.
      const known = sweeping ? await target.layout() : undefined;
      const { index, wanted } = known && !known.wanted ? known : await target.layout(true);
      if (!wanted) return;
      try {
        await createIndex(connection, policy.collection, wanted);
      } catch (error) {
        // An index that lacks `where` is slower, and gives the same result.
        if (!index || serverCode(error) !== CODES.unauthorized) throw error;
      }
      await target.layout(true);
    },

    pass(from): Pass {
      const pass = path.pass(from);
      return {
        step: async (request) =>
          (await leftToServer()) ? { removed: 0, more: false, deadlines: [] } : pass.step(request),
      };
    },

    earliest: async (span) => ((await leftToServer()) ? undefined : path.earliest(span)),
    probe: async () => ((await leftToServer()) ? { suspects: [] } : probe(target)),
  };
}
