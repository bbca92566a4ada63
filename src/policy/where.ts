import { valuesAlong } from './field-path.ts';
import { plainNumber } from './time-format.ts';

export type Scalar = string | number | boolean | null | Date;

export const OPERATORS = ['$eq', '$ne', '$in', '$nin', '$lt', '$lte', '$gt', '$gte', '$exists'] as const;

/** One test of a policy's `where`. It means on every store what it means on MongoDB. */
export type Condition = { readonly field: string } & (
  | { readonly operator: '$eq' | '$ne'; readonly value: Scalar }
  | { readonly operator: '$lt' | '$lte' | '$gt' | '$gte'; readonly value: string | number | Date }
  | { readonly operator: '$in' | '$nin'; readonly value: readonly Scalar[] }
  | { readonly operator: '$exists'; readonly value: boolean }
);

/** The conditions as MongoDB filters, all of which must match. */
export function toFilters(where: readonly Condition[]): Record<string, unknown>[] {
  return where.map(({ field, operator, value }) => ({ [field]: { [operator]: value } }));
}

function equals(held: unknown, wanted: Scalar): boolean {
  if (wanted instanceof Date) return held instanceof Date && held.getTime() === wanted.getTime();
  return (plainNumber(held) ?? null) === wanted;
}

/** Negative if `held` comes first. NaN for values of different types, which never compare. Text goes by its bytes. */
function order(held: unknown, bound: string | number | Date): number {
  if (bound instanceof Date) return held instanceof Date ? held.getTime() - bound.getTime() : Number.NaN;
  const plain = plainNumber(held);
  if (typeof bound === 'number') return typeof plain === 'number' ? plain - bound : Number.NaN;
  return typeof held === 'string' ? Buffer.compare(Buffer.from(held), Buffer.from(bound)) : Number.NaN;
}

function matches({ field, operator, value }: Condition, record: unknown): boolean {
  const found = valuesAlong(record, field);
  if (operator === '$exists') return found.some((one) => one !== undefined) === value;
  const held = found.flat();
  switch (operator) {
    case '$eq':
    case '$ne':
      return held.some((one) => equals(one, value)) === (operator === '$eq');
    case '$in':
    case '$nin':
      return held.some((one) => value.some((wanted) => equals(one, wanted))) === (operator === '$in');
    case '$lt':
      return held.some((one) => order(one, value) < 0);
    case '$lte':
      return held.some((one) => order(one, value) <= 0);
    case '$gt':
      return held.some((one) => order(one, value) > 0);
    case '$gte':
      return held.some((one) => order(one, value) >= 0);
  }
}

/**
 * Whether a record matches `where`. Times in the record must be `Date`s for a date condition to match. The query
 * libraries will not do: mingo and sift each match records that MongoDB spares.
 */
export function matchesWhere(where: readonly Condition[], record: unknown): boolean {
  return where.every((condition) => matches(condition, record));
}
