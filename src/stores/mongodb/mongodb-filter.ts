import type { CollationOptions, Document } from 'mongodb';
import type { FieldPolicy } from '../../policy/policy.ts';
import { type Range, rangesOf, type Span } from '../../policy/range.ts';
import { toFilters } from '../../policy/where.ts';
import type { MakeObjectId } from './mongodb-object-id.ts';

export const NOTHING: Document = { _id: { $in: [] } };
export const SIMPLE: CollationOptions = { locale: 'simple' };

export function allOf(filters: readonly Document[]): Document {
  return filters.length > 1 ? { $and: filters } : (filters[0] ?? {});
}

/** `a.b.c` gives `a`, `a.b` and `a.b.c`. */
export function pathsTo(field: string): string[] {
  return field.split('.').map((_, depth, names) => names.slice(0, depth + 1).join('.'));
}

/** The policy's collation: a collection's default would make "DEBUG" equal "debug", and would reorder ISO text. */
export function collationOf({ format, where }: FieldPolicy): CollationOptions | undefined {
  const comparesText = where.some(({ value }) => [value].flat().some((one) => typeof one === 'string'));
  return format === 'iso' || comparesText ? SIMPLE : undefined;
}

/**
 * The records whose field passes `test`, such as `{ $lte: date }`, and that meet the rest of the policy. Only dates
 * count inside arrays: in an array of numbers, one element could pass the lower bound and another the upper.
 */
export function filterWith(policy: FieldPolicy, test: Document): Document {
  const scalar = policy.arrays || policy.field === '_id' ? [] : pathsTo(policy.field);
  return allOf([
    { [policy.field]: test },
    ...scalar.map((path) => ({ [path]: { $not: { $type: 'array' } } })),
    ...toFilters(policy.where),
  ]);
}

/** A range as a test of the field. `objectId` is needed for that format only. */
export function boundsOf(policy: FieldPolicy, { min, max }: Range, objectId?: MakeObjectId): Document {
  const stored = (value: unknown): unknown =>
    policy.format === 'objectId' ? (objectId as MakeObjectId)(value as string) : value;
  return min === undefined ? { $lte: stored(max) } : { $gte: stored(min), $lte: stored(max) };
}

/**
 * Exactly the records that are expired at the span's cutoff, under `collationOf(policy)`. For ISO text it is only
 * the candidates, each of which must then be read with `isExpired`.
 */
export function expiredFilter(policy: FieldPolicy, span: Span, objectId?: MakeObjectId): Document {
  const [range] = rangesOf(policy, span);
  return range ? filterWith(policy, boundsOf(policy, range, objectId)) : NOTHING;
}

/** Projects the policy's field. A projection cannot pick an array's element by its number, so it stops before one. */
export function projectionOf({ field }: FieldPolicy, withId: boolean): Document {
  const path = field.replace(/\.\d+(\..*)?$/, '');
  return withId || path.split('.')[0] === '_id' ? { [path]: 1 } : { _id: 0, [path]: 1 };
}
