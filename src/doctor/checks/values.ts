import type { Core } from '../../engine/core.ts';
import type { Stuck } from '../../engine/report.ts';
import { findStuck } from '../../engine/stuck.ts';
import type { Probe } from '../../engine/sweeper.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { timeOf } from '../../policy/expiry.ts';
import { valueAt } from '../../policy/field-path.ts';
import { formatThatFits } from '../../policy/time-format.ts';
import { capitalized, type Finding, type FindingCode } from '../finding.ts';
import { leavesOf, namesDeadline, namesEnding, namesStart } from '../time-fields.ts';
import { about, type Rule, tally, titleOf } from './rule.ts';

const CODES: Record<Stuck['reason'], FindingCode> = {
  'no-field': 'no-field',
  missing: 'missing-field',
  null: 'missing-field',
  marker: 'missing-field',
  type: 'wrong-type',
  unit: 'wrong-unit',
  unreadable: 'unreadable-time',
  'no-zone': 'unreadable-time',
};

/** Another deadline field, in records that lack the rule's own: some writer spells it differently. */
function otherSpelling({ policy, sample }: Rule): string | undefined {
  const named = namesDeadline(policy.field) ? namesDeadline : namesEnding(policy.field) ? namesEnding : () => false;
  const names = (lacking: boolean): string[] =>
    sample.records
      .filter(({ data }) => (timeOf(policy, data) === 'missing') === lacking)
      .flatMap(({ data }) => [...leavesOf(data)].filter(([, value]) => formatThatFits(value)).map(([field]) => field));
  const usual = new Set(names(false));
  const stem = (field: string): string | undefined => field.split('.').at(-1)?.slice(0, 4).toLowerCase();
  return names(true).find((field) => named(field) && !usual.has(field) && stem(field) === stem(policy.field));
}

/** Leaving the field out is the usual way to keep a record for good, so that is a fault only on further evidence. */
function judge(rule: Rule, stuck: Stuck): Pick<Finding, 'severity' | 'fix'> {
  const { policy, ttl } = rule;
  const other = otherSpelling(rule);
  if (stuck.reason === 'no-field') {
    if (other) return { severity: 'error', fix: `Did you mean "${other}"?` };
    if (!namesEnding(policy.field)) return { severity: 'error', fix: stuck.hint };
    return { severity: 'info', fix: 'Nothing, if no record has come that far yet.' };
  }
  if (stuck.reason === 'missing' && other) {
    return { severity: 'warning', fix: `Some of them have "${other}" instead. Have every writer use one name.` };
  }
  if (!stuck.attention) {
    const expected = stuck.reason === 'missing' && (namesStart(policy.field) || policy.ttl !== undefined);
    return { severity: expected ? 'warning' : 'info', fix: stuck.hint };
  }
  const fix = 'Write it as a date. To convert these records, run `shelflife init`, then `shelflife apply --fix`.';
  return { severity: 'error', fix: ttl ? fix : stuck.hint };
}

/** For a field that cannot be queried, as a Firestore TTL field often cannot. */
function probeSample({ policy, sample: { records, total } }: Rule): Probe {
  const suspects = records.map(({ id, data }) => ({
    value: valueAt(data, policy.field),
    count: 1,
    atLeast: total !== records.length,
    ids: [id],
  }));
  if (records.length === 0 || suspects.some(({ value }) => value !== undefined)) return { suspects };
  return {
    suspects,
    otherFields: [...new Set(records.flatMap(({ data }) => [...leavesOf(data)].map(([field]) => field)))],
  };
}

/** Records that lack the field, or hold in it what is no time. */
export async function checkValues(core: Core, rule: Rule): Promise<Finding[]> {
  const { policy, sample, ttl } = rule;
  // The records that such a rule covers cannot be told from the others.
  if (ttl?.opaque) return [];
  const read = core
    .covering(policy.collection)
    .flatMap(({ field, format }) => (field === policy.field ? [format] : []));
  const stuck = await findStuck(core, policy).catch((error: unknown) => {
    if (error instanceof ShelflifeError && error.code === 'NO_INDEX') return findStuck(core, policy, probeSample(rule));
    throw error;
  });

  return stuck
    .filter(({ fits }) => !fits || !read.includes(fits))
    .map((one) => {
      const alike = sample.records.filter(
        (record) =>
          timeOf(policy, record.data) === one.reason &&
          (!one.fits || formatThatFits(valueAt(record.data, policy.field)) === one.fits) &&
          rule.matching.has(record),
      );
      const { text, figures } = tally(alike, sample);
      const more = one.atLeast && figures.count > one.count;
      const effect = one.reason === 'no-field' ? 'has nothing to delete' : 'skips them';
      return {
        code: CODES[one.reason],
        ...judge(rule, one),
        ...about(rule),
        message: `${one.message}${more ? ` In all they are ${text}.` : ''}${ttl ? ` ${capitalized(ttl.title)} ${effect}.` : ''}`,
        count: more ? figures.count : one.count,
        estimate: one.atLeast,
        ids: one.ids,
      };
    });
}

/** A path through an array: its oldest element takes the whole record with it. */
export function checkArrays(rule: Rule): Finding[] {
  const { field, arrays } = rule.policy;
  if (!arrays || /\.\d+(\.|$)/.test(field)) return [];
  const parts = field.split('.');
  for (const [depth] of parts.entries()) {
    const path = parts.slice(0, depth + 1).join('.');
    const hits = rule.sample.records.filter(({ data }) => Array.isArray(valueAt(data, path)));
    if (hits.length === 0) continue;
    const { text, figures } = tally(hits, rule.sample);
    return [
      {
        code: 'ttl-in-array',
        severity: path === field ? 'info' : 'warning',
        ...about(rule),
        message: `"${path}" is an array in ${text}. When its oldest element expires, ${titleOf(rule)} deletes the whole record, with the newer elements.`,
        fix: `To expire single elements, move those of "${path}" into a collection of their own.`,
        ...figures,
      },
    ];
  }
  return [];
}
