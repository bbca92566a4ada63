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
