import type { Document } from 'mongodb';
import type { Probe, Suspect } from '../../engine/sweeper.ts';
import { timeOf } from '../../policy/expiry.ts';
import { valueAt } from '../../policy/field-path.ts';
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

const FIRST_DATE = new Date(-8.64e15);
const ABSENT = { $eq: null };
/** Each is one stretch of an index. A key that names a format holds the values that look right for it. */
const STRETCHES: Record<string, Document> = {
  date: { $type: 'date' },
  seconds: { $gte: LEAST_SECONDS, $lt: LEAST_MILLIS },
  millis: { $gte: LEAST_MILLIS, $lt: MOST_MILLIS },
  iso: { $gte: '1', $lt: ':' },
  objectId: { $type: 'objectId' },
  markers: { $lte: 0 },
  small: { $gt: 0, $lt: LEAST_SECONDS },
  large: { $gte: MOST_MILLIS },
  blank: { $lt: '1' },
  words: { $gte: ':' },
  odd: { $in: [Number.NaN, []] },
  others: { $type: ['object', 'binData', 'bool', 'timestamp'] },
};

interface Page {
  readonly records: Document[];
  /** There may be more like them. */
  readonly partial: boolean;
}

/** What stands at the field, or the array on the way to it. */
function storedAt(record: Document, field: string): unknown {
  const values = pathsTo(field).map((path) => valueAt(record, path));
  return values.find(Array.isArray) ?? values.at(-1);
}

function group(policy: FieldPolicy, pages: readonly Page[]): Suspect[] {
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

/** The usual case, in one query that is far quicker to plan than `STRETCHES`: the index holds dates and nothing else. */
async function hasOnlyDates(target: Target): Promise<boolean> {
  const { field, arrays, where } = target.policy;
  const { index } = await target.layout();
  // In an index on arrays, the query could walk over any number of records that hold a date beside something else.
  if (!arrays || where.length > 0 || !index || index.sparse || (await target.isMultikey())) return false;
  const other = { [field]: { $not: { $gte: FIRST_DATE } } };
  return (await target.find(other, { projection: { _id: 1 }, limit: 1 })).length === 0;
}

/** Looks for records that cannot expire. Every query stops at a bound, whatever the size of the collection. */
export async function probe(target: Target): Promise<Probe> {
  if (await hasOnlyDates(target)) return { suspects: [] };
  const { policy } = target;
  const { field } = policy;
  const { index } = await target.layout();
  const size = await target.query((collection) => collection.estimatedDocumentCount());
  const sample = size > SMALL ? [{ $sample: { size: BOUND } }] : [];
  const aggregate = (pipeline: Document[], indexed: boolean): Promise<Document[]> =>
    target.query((collection, { hint, ...options }) =>
      collection.aggregate(pipeline, { ...options, ...(indexed && { hint }), batchSize: BOUND + 1 }).toArray(),
    );

  async function read(tests: readonly Document[]): Promise<Page> {
    const indexed = index !== undefined && !(index.sparse && tests.includes(ABSENT));
    const applied = indexed ? index.conditions : policy.where;
    const records = await aggregate(
      [
        ...(indexed ? [] : sample),
        { $match: allOf([{ $or: tests.map((test) => ({ [field]: test })) }, ...toFilters(applied)]) },
        { $limit: BOUND },
        // The rest of `where` comes after the limit, or it could walk over any number of records that it spares.
        { $match: allOf(toFilters(policy.where)) },
        { $project: projectionOf(policy, true) },
      ],
      indexed,
    );
    return { records, partial: records.length === BOUND || (!indexed && sample.length > 0) };
  }

  /** One query, unless it finds so many that one kind may have crowded out the others. */
  async function readEach(tests: readonly Document[]): Promise<Page[]> {
    const page = await read(tests);
    const mayBeFull = page.records.length === BOUND || (index && policy.where.length > index.conditions.length);
    return mayBeFull ? Promise.all(tests.map((test) => read([test]))) : [page];
  }

  const { [policy.format]: right, ...wrong } = STRETCHES;
  const pages = (
    await Promise.all([
      read([ABSENT]),
      readEach(Object.values(wrong)),
      // Junk that looks right, such as 30 February or an array, is never deleted, so it gathers at the start.
      policy.arrays ? [] : read([right as Document]),
    ])
  ).flat();
  const suspects = group(policy, pages);
  const hasField = ({ records }: Page): boolean => records.some((record) => timeOf(policy, record) !== 'missing');
  const noneLacksIt = policy.where.length === 0 && pages[0]?.records.length === 0;
  if (noneLacksIt || pages.some(hasField)) return { suspects };

  // A sample is slow to draw, and the first few records nearly always settle it.
  const few = await aggregate([{ $limit: 10 }], false);
  if (few.length === 0 || hasField({ records: few, partial: true })) return { suspects };
  const present = { $match: { [field]: { $exists: true } } };
  const sampled = await aggregate([...sample, present, { $limit: 1 }, { $project: { _id: 1 } }], false);
  if (sampled.length > 0 || hasField(await read([right as Document]))) return { suspects };
  return { suspects, otherFields: [...new Set(few.flatMap((record) => fieldNames(record)))] };
}
