import type { Candidate } from '../../engine/scanning.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { readTime } from '../../policy/time-format.ts';
import { matchesWhere } from '../../policy/where.ts';

const topOf = (field: string): string => field.split('.')[0] as string;

/** The top-level fields that `where` looks into. A path may lead through an array, so they are read whole. */
const testedFields = (policy: FieldPolicy): string[] => [...new Set(policy.where.map(({ field }) => topOf(field)))];

/** The dotted paths, none inside another, that decide whether a document is expired. */
export function decidingFields(policy: FieldPolicy): string[] {
  const tested = testedFields(policy);
  return tested.includes(topOf(policy.field)) ? tested : [policy.field, ...tested];
}

/** A value of the SDK as `where` compares it. References, places and bytes equal nothing that a policy can name. */
export function comparable(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(comparable);
  if (Object.getPrototypeOf(value) === Object.prototype) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, comparable(field)]));
  }
  const time = readTime(value, { format: 'date' });
  return typeof time === 'number' ? new Date(time) : {};
}

/** What a policy makes of a document, given the way to read a dotted path of it. */
export function judge(policy: FieldPolicy, read: (field: string) => unknown): Candidate {
  const value = read(policy.field);
  if (policy.where.length === 0) return { value };
  const tested = testedFields(policy).map((field) => [field, comparable(read(field))]);
  const record = Object.fromEntries(tested.filter(([, held]) => held !== undefined));
  return { value, excluded: !matchesWhere(policy.where, record) };
}

/** Infinity for a document that will not expire. */
export function deadlineOfCandidate(policy: FieldPolicy, { value, excluded }: Candidate): number {
  const time = excluded ? undefined : readTime(value, policy);
  return typeof time === 'number' ? time + policy.keep : Number.POSITIVE_INFINITY;
}
