// What an upsert has to know about the documents that it matches, where the write itself cannot ask.
import type { Document } from 'mongodb';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { exactWhere } from './exact-where.ts';
import { expiredFilters, hide } from './hiding.ts';
import type { CallOptions, Scope, Write } from './scope.ts';

const FILTERS_A_QUERY = 200;

/** Runs of writes whose filters one query can hold. */
export function groupsOf(writes: readonly Write[]): Write[][] {
  const groups: Write[][] = [];
  for (const write of writes) {
    const last = groups.at(-1);
    const fits = last && last.length < FILTERS_A_QUERY && last[0]?.options.collation === write.options.collation;
    if (fits) last.push(write);
    else groups.push([write]);
  }
  return groups;
}

const anyOf = (group: readonly Write[]): Document => ({ $or: group.map(({ filter }) => filter as Document) });

const optionsOf = (group: readonly Write[], call: CallOptions) => ({
  session: call.session,
  collation: group[0]?.options.collation,
  readPreference: 'primary' as const,
});

/**
 * MongoDB takes no $expr in an upsert, and ISO text cannot be read without one. So the expired texts among the group's
 * matches are looked up, and these filters are for the records that still hold one of them.
 */
export async function expiredWithoutExpr(
  scope: Scope,
  policy: FieldPolicy,
  now: number,
  group: readonly Write[],
  call: CallOptions,
): Promise<Document[]> {
  const expired = expiredFilters(scope, [policy], now);
  if (policy.format !== 'iso') return expired;
  const { field, where } = policy;
  const texts = await scope.handle.distinct(field, { $and: [anyOf(group), ...expired] }, optionsOf(group, call));
  return texts.length === 0 ? [] : [{ $and: exactWhere([{ field, operator: '$in', value: texts }, ...where]) }];
}

/** Those of the group that match a live document with no time in `field`. Few do, so all are asked about at once. */
export async function meetingTimeless(
  scope: Scope,
  field: string,
  now: number,
  group: readonly Write[],
  call: CallOptions,
): Promise<Write[]> {
  const filter = hide(scope, { $and: [anyOf(group), { [field]: null }] }, now) as Document;
  if (!(await scope.handle.findOne(filter, { ...optionsOf(group, call), projection: { _id: 1 } }))) return [];
  if (group.length === 1) return [...group];
  const meeting: Write[] = [];
  for (const half of [group.slice(0, group.length >> 1), group.slice(group.length >> 1)]) {
    meeting.push(...(await meetingTimeless(scope, field, now, half, call)));
  }
  return meeting;
}
