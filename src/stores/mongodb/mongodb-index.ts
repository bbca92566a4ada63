import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Document, IndexDescriptionInfo } from 'mongodb';
import type { FieldPolicy } from '../../policy/policy.ts';
import { type Condition, toFilters } from '../../policy/where.ts';
import { allOf, SIMPLE } from './mongodb-filter.ts';

/** An index that gives a policy's records in time order. */
export interface UsableIndex {
  readonly name: string;
  /** The conditions of `where` that the index applies by itself. */
  readonly conditions: readonly Condition[];
  /** It may leave out records that lack the field. */
  readonly sparse: boolean;
}

export interface IndexSpec {
  readonly key: Record<string, 1>;
  readonly name: string;
  readonly collation?: Document;
  readonly partialFilterExpression?: Document;
}

/** Whether a partial index can hold the condition. */
export function fitsPartialIndex({ operator, value }: Condition): boolean {
  if (operator === '$ne' || operator === '$nin') return false;
  if (operator === '$exists') return value;
  return operator === '$in' ? value.length > 0 && !value.includes(null) : value !== null;
}

/** A partial index's filter as single tests, in the shape of conditions. */
export function testsOf(filter: Document): Document[] {
  return Object.entries(filter).flatMap(([field, test]) => {
    if (field === '$and') return (test as Document[]).flatMap(testsOf);
    const operators = test !== null && Object.keys(test)[0]?.startsWith('$') ? test : { $eq: test };
    return Object.entries(operators).map(([operator, value]) => ({ field, operator, value }));
  });
}

/** Text is paged by value and then by id, since many records may hold one text. */
const keyOf = ({ field, format }: FieldPolicy): Record<string, 1> =>
  format === 'iso' ? { [field]: 1, _id: 1 } : { [field]: 1 };

function usable(policy: FieldPolicy, index: IndexDescriptionInfo): UsableIndex | undefined {
  const fields = Object.keys(index.key);
  const place = fields.indexOf(policy.field);
  const ordered = Object.entries(index.key).every(([field, way]) => typeof way === 'number' && !field.endsWith('$**'));
  if (place < 0 || !ordered || index.hidden) return undefined;
  const order = Object.keys(keyOf(policy));
  if (order.some((field, at) => fields[place + at] !== field || index.key[field] !== index.key[policy.field])) {
    return undefined;
  }

  const fitting = policy.where.filter(fitsPartialIndex);
  const present = { field: policy.field, operator: '$exists', value: true };
  const tests = testsOf(index.partialFilterExpression ?? {});
  const needed = [
    ...fields.slice(0, place).map((field) => fitting.find((one) => one.field === field && one.operator === '$eq')),
    ...tests
      .filter((test) => !isDeepStrictEqual(test, present))
      .map((test) => fitting.find((one) => isDeepStrictEqual(one, test))),
  ];
  const conditions = needed.filter((condition) => condition !== undefined);
  if (conditions.length < needed.length) return undefined;
  // A collation changes only how text is ordered and compared.
  if (index.collation && (policy.format === 'iso' || conditions.length > 0)) return undefined;
  const sparse = index.sparse === true || tests.some((test) => test.field === policy.field);
  return { name: index.name as string, conditions, sparse };
}

/** The best index that is there, and the one to create if none is good enough. */
export function chooseIndex(
  policy: FieldPolicy,
  indexes: readonly IndexDescriptionInfo[],
): { index: UsableIndex | undefined; wanted: IndexSpec | undefined } {
  const [index] = indexes
    .toSorted((a, b) => Object.keys(a.key).length - Object.keys(b.key).length)
    .flatMap((one) => usable(policy, one) ?? [])
    .sort((a, b) => b.conditions.length - a.conditions.length);
  // Without `where` in the index, every full pass would walk over all the old records that it spares.
  const fitting = policy.where.filter((condition) => fitsPartialIndex(condition) && condition.field !== policy.field);
  if (policy.field === '_id' || (index && (index.conditions.length > 0 || fitting.length === 0))) {
    return { index, wanted: undefined };
  }

  const key = keyOf(policy);
  // MongoDB's own name for it, so that the application's createIndex for the same key still succeeds.
  const name = Object.entries(key).flat().join('_');
  const collation = indexes.some((one) => one.collation) ? { collation: SIMPLE } : {};
  const taken = indexes.some((one) => one.name === name || isDeepStrictEqual(one.key, key));
  if (fitting.length === 0 && !taken) return { index, wanted: { key, name, ...collation } };
  // Partial, not compound: a compound index refuses every write of a record that has arrays in two of its fields.
  const filter = fitting.length > 0 ? allOf(toFilters(fitting)) : { [policy.field]: { $exists: true } };
  const digest = createHash('sha256').update(JSON.stringify(filter)).digest('hex').slice(0, 8);
  return { index, wanted: { key, name: `shelflife_${name}_${digest}`, partialFilterExpression: filter, ...collation } };
}

export function describeIndex({ key, partialFilterExpression: filter }: IndexSpec, collection: string): string {
  const fields = Object.keys(key).map((field) => `${field}: 1`);
  return `{ ${fields.join(', ')} } on ${collection}${filter ? `, for ${JSON.stringify(filter)}` : ''}`;
}
