import type { Document } from 'mongodb';
import type { Probe, Suspect } from '../../engine/sweeper.ts';
import { timeOf, valueAt } from '../../policy/expiry.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { formatThatFits, LEAST_MILLIS, LEAST_SECONDS, MOST_MILLIS } from '../../policy/time-format.ts';
import { toFilters } from '../../policy/where.ts';
import { allOf, pathsTo, projectionOf } from './mongodb-filter.ts';
import { idText } from './mongodb-scanner.ts';
import type { Target } from './mongodb-target.ts';

const BOUND = 1000;
/** Without an index, a collection up to this size is read whole, and a larger one is sampled. */
const SMALL = 20_000;
const EXAMPLES = 3;

/** Each is one stretch of an index. A key that names a format holds the values that look right for it. */
const STRETCHES: Record<string, Document> = {
  date: { $type: 'date' },
  seconds: { $gte: LEAST_SECONDS, $lt: LEAST_MILLIS },
  millis: { $gte: LEAST_MILLIS, $lt: MOST_MILLIS },
  iso: { $gte: '1', $lt: ':' },
  objectId: { $type: 'objectId' },
  absent: { $eq: null },
  markers: { $lte: 0 },
  small: { $gt: 0, $lt: LEAST_SECONDS },
  large: { $gte: MOST_MILLIS },
  blank: { $lt: '1' },
  words: { $gte: ':' },
  odd: { $in: [Number.NaN, []] },
  others: { $type: ['object', 'binData', 'bool', 'timestamp'] },
};

/** What stands at the field, or the array on the way to it. */
function storedAt(record: Document, field: string): unknown {
  const values = pathsTo(field).map((path) => valueAt(record, path));
  return values.find(Array.isArray) ?? values.at(-1);
}

function group(policy: FieldPolicy, pages: readonly { records: Document[]; partial: boolean }[]): Suspect[] {
  const groups = new Map<string, { value: unknown; ids: Set<string>; atLeast: boolean }>();
  for (const { records, partial } of pages) {
    for (const record of records) {
      const problem = timeOf(policy, record);
      if (typeof problem === 'number') continue;
      const value = storedAt(record, policy.field);
      const key = `${problem} ${typeof value} ${formatThatFits(value)}`;
      const found = groups.get(key) ?? { value, ids: new Set(), atLeast: false };
      groups.set(key, { value, ids: found.ids.add(idText(record._id)), atLeast: found.atLeast || partial });
    }
  }
  return [...groups.values()].map(({ value, ids, atLeast }) => ({
    value,
    count: ids.size,
    atLeast,
    ids: [...ids].slice(0, EXAMPLES),
  }));
}

function fieldNames(record: Document, above = ''): string[] {
  return Object.entries(record).flatMap(([name, value]) =>
    value?.constructor === Object ? fieldNames(value, `${above}${name}.`) : `${above}${name}`,
  );
}

/** Looks for records that cannot expire. Every query stops at a bound, whatever the size of the collection. */
export async function probe(target: Target): Promise<Probe> {
  const { policy } = target;
  const { field } = policy;
  const { index } = await target.layout();
  const size = await target.query((collection) => collection.estimatedDocumentCount());
  const sample = size > SMALL ? [{ $sample: { size: BOUND } }] : [];
  const aggregate = (pipeline: Document[], indexed: boolean): Promise<Document[]> =>
    target.query((collection, { hint, ...options }) =>
      collection.aggregate(pipeline, { ...options, ...(indexed && { hint }), batchSize: BOUND + 1 }).toArray(),
    );

  async function read(test: Document): Promise<{ records: Document[]; partial: boolean }> {
    const indexed = index !== undefined && !(index.sparse && test === STRETCHES.absent);
    const applied = indexed ? index.conditions : policy.where;
    const records = await aggregate(
      [
        ...(indexed ? [] : sample),
        { $match: allOf([{ [field]: test }, ...toFilters(applied)]) },
        { $limit: BOUND },
        { $match: allOf(toFilters(policy.where)) },
        { $project: projectionOf(policy, true) },
      ],
      indexed,
    );
    return { records, partial: records.length === BOUND || (!indexed && sample.length > 0) };
  }

  // Junk that looks right, such as 30 February or an array, is never deleted, so it gathers at the start of its stretch.
  const stretches = Object.entries(STRETCHES).filter(([name]) => !(name === 'date' && policy.arrays));
  const pages = await Promise.all(stretches.map(([, test]) => read(test)));
  const suspects = group(policy, pages);
  if (pages.some(({ records }) => records.some((record) => timeOf(policy, record) !== 'missing'))) return { suspects };

  const present = { $match: { [field]: { $exists: true } } };
  const sampled = await aggregate([...sample, present, { $limit: 1 }, { $project: { _id: 1 } }], false);
  if (sampled.length > 0 || (policy.arrays && (await read(STRETCHES.date as Document)).records.length > 0)) {
    return { suspects };
  }
  const few = await aggregate([{ $limit: 10 }], false);
  const otherFields = [...new Set(few.flatMap((record) => fieldNames(record)))];
  return few.length > 0 ? { suspects, otherFields } : { suspects };
}
