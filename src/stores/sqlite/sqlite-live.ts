import type { FieldPolicy } from '../../policy/policy.ts';
import { LEAST_MILLIS, LEAST_SECONDS } from '../../policy/time-format.ts';
import { fieldOf } from './sqlite-field.ts';
import { isoTimeSql } from './sqlite-iso.ts';
import type { TableShape } from './sqlite-schema.ts';
import { allOf } from './sqlite-sql.ts';
import { whereTerms } from './sqlite-where.ts';

function isDue(policy: FieldPolicy, value: string, last: string): string {
  if (policy.format === 'millis') return `+${value} BETWEEN ${LEAST_MILLIS} AND ${last}`;
  if (policy.format === 'seconds') return `+${value} BETWEEN ${LEAST_SECONDS} AND ${last} / 1000.0`;
  // Text that sorts after tomorrow is live in any spelling, and need not be read.
  const near = `+${value} COLLATE BINARY BETWEEN '1000' AND date(${last} / 1000, 'unixepoch', '+2 days')`;
  const time = isoTimeSql(value, policy.textZone ?? 'UTC', Date.now() - policy.keep);
  return `CASE WHEN ${near} THEN ${time} <= ${last} END`;
}

/** The condition that none of the policies has expired a row at `now`, which is SQL too. It is never NULL. */
export function liveSql(table: TableShape, policies: readonly FieldPolicy[], alias: string, now: string): string {
  const terms = policies.map((policy) => {
    const due = isDue(policy, fieldOf(table, policy.field, alias).sql, `(${now} - ${policy.keep})`);
    return `(${allOf([due, ...whereTerms(table, policy.where, alias)])}) IS NOT 1`;
  });
  return `(${allOf(terms)})`;
}
