import type { Document } from 'mongodb';
import type { FieldPolicy, Policy } from '../../../policy/policy.ts';
import { allOf, expiredFilter } from '../mongodb-filter.ts';
import { type MakeObjectId, objectIdMaker } from '../mongodb-object-id.ts';
import { exactWhere } from './exact-where.ts';
import { isoExpired } from './iso-expression.ts';
import { policiesOf, type Scope } from './scope.ts';
import { isPlain } from './written-document.ts';

const needObjectIds = new WeakMap<readonly Policy[], boolean>();

/** The database's time, once all is at hand that `expiredFilters` needs. Only a first call has to wait. */
export function nowIn({ handle, core }: Scope): number | Promise<number> {
  const policies = core.policies();
  if (!needObjectIds.has(policies))
    needObjectIds.set(
      policies,
      policies.some(({ format }) => format === 'objectId'),
    );
  const maker = needObjectIds.get(policies) && objectIdMaker(handle.db);
  return maker instanceof Promise ? maker.then(() => core.clock.now()) : core.clock.now();
}

function timeFilter({ handle }: Scope, policy: FieldPolicy, now: number): Document {
  if (policy.format === 'iso') return { $expr: isoExpired(policy, now) };
  const objectId = policy.format === 'objectId' ? (objectIdMaker(handle.db) as MakeObjectId) : undefined;
  const filter = expiredFilter(policy.where.length > 0 ? { ...policy, where: [] } : policy, { cutoff: now }, objectId);
  // The type adds nothing to the meaning. But the negation of a lone bound can use the policy's index, which would
  // compete with the indexes that the user's query was written for, and change the order of an unsorted result.
  if (policy.format === 'date' && filter[policy.field]) filter[policy.field].$type = 'date';
  return filter;
}

/** For each policy, a filter for exactly the records that it has expired at `now`, under any collation. */
export function expiredFilters(scope: Scope, policies: readonly FieldPolicy[], now: number): Document[] {
  return policies.map((policy) => allOf([timeFilter(scope, policy, now), ...exactWhere(policy.where)]));
}

/**
 * A filter, less the records that match any of `expired`. Unlike a plain condition, `$nor` gives nothing to the
 * document of an upsert, and does not move the position that `$` stands for.
 */
export function without(filter: unknown, expired: Document[]): unknown {
  if (expired.length === 0) return filter;
  if (isPlain(filter) && !('$nor' in filter)) return { ...filter, $nor: expired };
  if ((filter as Document | undefined)?._bsontype === 'ObjectId') return { _id: filter, $nor: expired };
  // Inside $and the server refuses what is no filter at all, such as null, which must never come to mean "all".
  return { $and: [filter], $nor: expired };
}

/** A filter on the guarded collection, less the records that are expired at `now`. */
export function hide(scope: Scope, filter: unknown, now: number): unknown {
  return without(filter, expiredFilters(scope, policiesOf(scope), now));
}
