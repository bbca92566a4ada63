import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../policy/duration.ts';
import type { Dialect, FieldPolicy } from '../policy/policy.ts';
import { type Condition, matchesWhere, type Scalar } from '../policy/where.ts';
import type { NativeTtl } from './inspector.ts';
import { namesStart } from './time-fields.ts';

/** Native rules count whole seconds. Rounding up keeps them from being early. */
export const nativeKeep = (policy: FieldPolicy): number => Math.ceil(policy.keep / SECOND) * SECOND;

/** The policy that means what a native rule does, so that the same checks serve both. */
export function asPolicy(ttl: NativeTtl, dialect: Dialect): FieldPolicy {
  return {
    kind: 'field',
    name: ttl.collection,
    collection: ttl.collection,
    field: ttl.field,
    mode: ttl.keep === 0 && !namesStart(ttl.field) ? 'expireAt' : 'since',
    keep: ttl.keep,
    where: ttl.where,
    format: 'date',
    arrays: dialect.arrays === true,
    timeZone: 'UTC',
    textZone: undefined,
    native: true,
    stamp: false,
    expected: false,
    cleanOnWrite: false,
    ttl: undefined,
    endOf: undefined,
    cascade: undefined,
    archive: undefined,
    webhook: undefined,
    rate: undefined,
    window: undefined,
    concurrency: undefined,
  };
}

/** The values that a condition allows, if it lists them. */
function listed(condition: Condition): readonly Scalar[] | undefined {
  if (condition.operator === '$eq') return [condition.value];
  return condition.operator === '$in' ? condition.value : undefined;
}

const allows = (condition: Condition, value: Scalar): boolean =>
  matchesWhere([{ ...condition, field: 'v' }], { v: value });

/** Whether every record that matches `narrow` is sure to match `wide`. */
export function implies(narrow: readonly Condition[], wide: readonly Condition[]): boolean {
  return wide.every((wanted) =>
    narrow.some(
      (given) =>
        given.field === wanted.field &&
        (isDeepStrictEqual(given, wanted) || listed(given)?.every((value) => allows(wanted, value))),
    ),
  );
}

/** Whether two filters pick different kinds of record, as `level: debug` and `level: info` do. */
export function apart(one: readonly Condition[], other: readonly Condition[]): boolean {
  return one.some((a) =>
    other.some((b) => a.field === b.field && listed(b) && listed(a)?.every((value) => !allows(b, value))),
  );
}

/** The conditions that spare some record with a time. Only a record that has its field can expire in any case. */
export const sparing = ({ field, where }: Pick<FieldPolicy, 'field' | 'where'>): Condition[] =>
  where.filter(
    (one) =>
      one.field !== field ||
      !((one.operator === '$exists' && one.value) || (one.operator === '$ne' && one.value === null)),
  );

/** Whether the rule deletes the policy's own records by the policy's own field, however soon. */
export function standsFor(ttl: NativeTtl, policy: FieldPolicy): boolean {
  return (
    ttl.field === policy.field &&
    policy.format === 'date' &&
    !ttl.opaque &&
    implies(ttl.where, sparing(policy)) &&
    implies(policy.where, sparing(ttl))
  );
}

/** Whether all that the rule deletes has by then expired under the policy. */
export function follows(ttl: NativeTtl, policy: FieldPolicy): boolean {
  return (
    ttl.field === policy.field &&
    policy.format === 'date' &&
    ttl.keep >= policy.keep &&
    implies(ttl.where, sparing(policy))
  );
}
