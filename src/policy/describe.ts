import { formatDuration } from './duration.ts';
import type { Policy } from './policy.ts';
import type { Condition } from './where.ts';

const VERBS: Record<Exclude<Condition['operator'], '$exists'>, string> = {
  $eq: 'is',
  $ne: 'is not',
  $in: 'is one of',
  $nin: 'is none of',
  $lt: 'is under',
  $lte: 'is at most',
  $gt: 'is over',
  $gte: 'is at least',
};

function describeCondition({ field, operator, value }: Condition): string {
  if (operator === '$exists') return `${field} is ${value ? 'present' : 'missing'}`;
  return `${field} ${VERBS[operator]} ${JSON.stringify(value)}`;
}

/** A policy in plain words. */
export function describePolicy(policy: Policy): string {
  const keep = formatDuration(policy.keep);
  if (policy.kind === 'partitions') return `Partitions ${policy.pattern.text} are dropped ${keep} after they end.`;
  const when = policy.mode === 'since' ? `${keep} after` : 'at';
  const where = policy.where.length > 0 ? `, if ${policy.where.map(describeCondition).join(' and ')}` : '';
  return `Records in ${policy.collection} expire ${when} their ${policy.field}${where}.`;
}
