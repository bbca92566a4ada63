import { Context } from 'mingo/core';
import * as query from 'mingo/operators/query';
import { Query } from 'mingo/query';
import type { FieldPolicy } from './policy.ts';
import { type Problem, plainNumber, readTime } from './time-format.ts';
import { type Condition, toFilters } from './where.ts';

const options = { context: Context.init({ query }), scriptEnabled: false };
const compiled = new WeakMap<readonly Condition[], Query>();

/** Whether a record matches `where`. Times in the record must be `Date`s for a date condition to match. */
export function matchesWhere(where: readonly Condition[], record: unknown): boolean {
  if (where.length === 0) return true;
  const filter = compiled.get(where) ?? new Query({ $and: toFilters(where) }, options);
  compiled.set(where, filter);
  const plain = where.reduce((whole, { field }) => withPlainNumbers(whole, field.split('.')), record);
  return filter.test(isObject(plain) ? plain : {});
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;
const child = (value: unknown, key: string): unknown =>
  isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;

/** A database compares numbers by their value, so a decimal 0.00 at the end of `path` must equal 0. */
function withPlainNumbers(value: unknown, path: readonly string[]): unknown {
  const [key, ...rest] = path;
  if (Array.isArray(value)) return value.map((one, at) => withPlainNumbers(one, key === String(at) ? rest : path));
  if (key === undefined) return plainNumber(value);
  const inner = child(value, key);
  const plain = withPlainNumbers(inner, rest);
  return Object.is(plain, inner) ? value : { ...(value as object), [key]: plain };
}

/** The value at a dotted path. A key that itself holds the dots, as an SQLite column may, comes first. */
export function valueAt(record: unknown, field: string): unknown {
  const direct = child(record, field);
  return direct !== undefined || !field.includes('.') ? direct : field.split('.').reduce(child, record);
}

/** The values that MongoDB indexes for a path: it looks into an array, but not into an array in an array. */
function indexedValues(value: unknown, path: readonly string[]): unknown[] {
  const [key, ...rest] = path;
  if (key === undefined) return Array.isArray(value) ? value : [value];
  if (!Array.isArray(value)) return indexedValues(child(value, key), rest);
  const inElements = value.filter((one) => !Array.isArray(one)).flatMap((one) => indexedValues(child(one, key), rest));
  if (!/^\d+$/.test(key)) return inElements;
  return [...inElements, ...(rest.length === 0 ? [child(value, key)] : indexedValues(child(value, key), rest))];
}

/** The time in a record's field, or why it holds none. */
export function timeOf(policy: FieldPolicy, record: unknown): number | Problem {
  if (!policy.arrays) return readTime(valueAt(record, policy.field), policy);
  let earliest: number | Problem = 'missing';
  for (const value of indexedValues(record, policy.field.split('.'))) {
    const time = readTime(value, policy);
    if (typeof earliest !== 'number' || (typeof time === 'number' && time < earliest)) earliest = time;
  }
  return earliest;
}

/**
 * A record's deadline, or why it has none. This is the definition of expiry, with which each store's own
 * queries must agree. For `since: $key`, pass the record with its key as the field `$key`.
 */
export function deadlineOf(policy: FieldPolicy, record: unknown): number | Problem | 'excluded' {
  if (!matchesWhere(policy.where, record)) return 'excluded';
  const time = timeOf(policy, record);
  return typeof time === 'number' ? time + policy.keep : time;
}

export function isExpired(policy: FieldPolicy, record: unknown, cutoff: number): boolean {
  const deadline = deadlineOf(policy, record);
  return typeof deadline === 'number' && deadline <= cutoff;
}
