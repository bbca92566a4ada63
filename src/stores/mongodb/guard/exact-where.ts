import type { Document } from 'mongodb';
import { type Condition, toFilters } from '../../../policy/where.ts';

// The guard's conditions share a command with the user's, and so its collation, under which "HELD" may equal "held".
// A regular expression ignores collation, so each comparison with text is written as one.

const quote = (text: string): string =>
  text.replace(/[^\w\u0080-\u{10ffff}]/gu, (sign) => `\\x${sign.charCodeAt(0).toString(16).padStart(2, '0')}`);

const exact = (value: unknown): unknown => (typeof value === 'string' ? new RegExp(`^${quote(value)}\\z`) : value);

/** Matches the texts that sort before `bound`: they share a start with it, then end or have a lower character. */
function before(bound: string, orEqual: boolean): string {
  const signs = [...bound].map(quote);
  const lower = signs.map((sign, at) => `${signs.slice(0, at).join('')}(?![${sign}-\\x{10ffff}])`);
  return [...lower, orEqual ? `${signs.join('')}\\z` : '(?!)'].join('|');
}

function toExact(condition: Condition): Document[] {
  const { field, operator, value } = condition;
  if (Array.isArray(value)) return [{ [field]: { [operator]: value.map(exact) } }];
  if (typeof value !== 'string') return toFilters([condition]);
  if (operator === '$eq') return [{ [field]: exact(value) }];
  if (operator === '$ne') return [{ [field]: { $not: exact(value) } }];
  const group = operator === '$lt' || operator === '$lte' ? '?:' : '?!';
  return [{ [field]: { $regex: `^(${group}${before(value, operator === '$lte' || operator === '$gt')})` } }];
}

const known = new WeakMap<readonly Condition[], Document[]>();

/** A policy's `where` as filters, all of which must match, that mean the same under any collation. */
export function exactWhere(where: readonly Condition[]): Document[] {
  const filters = known.get(where) ?? where.flatMap(toExact);
  known.set(where, filters);
  return filters;
}
