import { DAY, formatDuration, HOUR, MINUTE, SECOND, YEAR } from '../../policy/duration.ts';
import { valueAt } from '../../policy/field-path.ts';
import { WIDEST_OFFSET } from '../../policy/iso-text.ts';
import { formatTime } from '../../policy/time-zone.ts';
import type { Finding } from '../finding.ts';
import { guessTime, namesBirth, namesStart, timeFields } from '../time-fields.ts';
import { looksThousandfold } from './lifetimes.ts';
import { about, type Rule, type Timed, tally, timed } from './rule.ts';

/** How long an application may take from reading its clock to writing the record. */
const SLACK = 5 * SECOND;

const near = (value: number, step: number, slack: number): boolean =>
  Math.abs(value - Math.round(value / step) * step) <= slack;

/** The offset of a time zone that a difference between two times amounts to. */
function asOffset(difference: number): number | undefined {
  const offset = Math.round(difference / (15 * MINUTE)) * 15 * MINUTE;
  const plausible = offset % HOUR === 0 ? offset !== 0 : Math.abs(offset) > 3 * HOUR;
  return plausible && Math.abs(offset) <= WIDEST_OFFSET && Math.abs(difference - offset) <= SLACK ? offset : undefined;
}

/** Dates that were made from a number in the wrong unit, or lie absurdly far ahead. */
function checkDates(rule: Rule, all: readonly Timed[]): Finding[] {
  const { field, format } = rule.policy;
  const plausible = (time: number): boolean => time > 1e12 && time < rule.now + 50 * YEAR;
  const kinds: [Finding['code'], Finding['severity'], (time: number) => boolean, string, string][] = [
    [
      'wrong-unit',
      'error',
      (time) => format === 'date' && plausible(time * 1000),
      'seconds were taken for milliseconds, so they expire at once',
      'Multiply by 1000 where the date is made, and correct these records before they are deleted.',
    ],
    [
      'wrong-unit',
      'error',
      (time) => format === 'date' && plausible(time / 1000),
      'milliseconds were taken for seconds, so they never expire',
      'Do not multiply by 1000 where the date is made, and correct these records.',
    ],
    [
      'absurd-lifetime',
      'warning',
      // The year 9999 and the last Date are ways to say "never".
      (time) => time > rule.now + 100 * YEAR && time < Date.UTC(9999, 0),
      'that is over 100 years from now',
      'Check the unit of the lifetime that is added. For "never", leave the field out.',
    ],
  ];
  return kinds.flatMap(([code, severity, test, why, fix]) => {
    const hits = all.filter(({ time }) => test(time));
    if (!hits[0]) return [];
    const { text, figures } = tally(hits, rule.sample);
    const message = `In ${text}, ${field} is a time such as ${formatTime(hits[0].time, 'UTC')}: ${why}.`;
    return [{ code, severity, ...about(rule), message, fix, ...figures }];
  });
}

/** What the time from a record's birth to its field says has gone wrong, if anything. */
function judgeSpan({ policy }: Rule, span: number, exact: boolean): [Finding['code'], string] | undefined {
  const shifted = (offset: number): [Finding['code'], string] => [
    'zone-shift',
    `is ${formatDuration(offset)} too ${offset > 0 ? 'late' : 'early'}, the offset of a time zone`,
  ];
  if (namesStart(policy.field) || policy.mode === 'since') {
    const offset = namesStart(policy.field) ? asOffset(span) : undefined;
    return offset === undefined ? undefined : shifted(offset);
  }
  const lifetime = policy.ttl && policy.ttl.months === 0 && !policy.endOf ? policy.ttl.ms : undefined;
  if (lifetime !== undefined && Math.abs(span - lifetime) <= SLACK) return undefined;
  const offset = lifetime === undefined ? undefined : asOffset(span - lifetime);
  if (offset !== undefined) return shifted(offset);

  // Nobody chooses a lifetime of 8h 5m, or of minus 7h 55m: those are 5m and a zone.
  const hours = Math.floor(span / HOUR) * HOUR;
  const minutes = Math.round((span - hours) / MINUTE);
  const zoned = Math.abs(hours) >= 3 * HOUR && Math.abs(hours) <= WIDEST_OFFSET && near(span, MINUTE, SLACK);
  if (zoned && [1, 2, 3, 5, 10, 15].includes(minutes)) return shifted(hours);

  const long = Math.round(span / (1000 * SECOND)) * 1000 * SECOND;
  const lives = (meant: number, slip: string): [Finding['code'], string] => [
    'lifetime-unit',
    `gives a lifetime of ${formatDuration(meant * (slip === 'long' ? 1000 : 0.001))}, which looks like ${formatDuration(meant)} in the wrong unit`,
  ];
  if (long >= DAY && Math.abs(span - long) <= SLACK && looksThousandfold(long)) return lives(long / 1000, 'long');
  // `Date.now() + 86400` lives 86.4 seconds. An id may tell only the second of a birth, which is too coarse for this.
  const short = [1, 2, 12, 24, 48, 72, 168, 336].find((count) => Math.abs(span - count * 3600) <= 20);
  return short === undefined || !exact ? undefined : lives(short * HOUR, 'short');
}

const FIXES: Partial<Record<Finding['code'], string>> = {
  'zone-shift': "Store the instant itself: do not add the zone's offset, or write local time as if it were UTC.",
  'lifetime-unit': 'Check the unit of the lifetime where the deadline is computed.',
};

/** Compares each record's field with when the record was made. One odd record is chance; half of them are a bug. */
function checkSpans(rule: Rule, records: readonly Timed[]): Finding[] {
  const { field } = rule.policy;
  const [birth] = namesStart(field) ? [] : timeFields(records, namesBirth);
  const births = records.flatMap(({ born }) => born ?? []);
  const oneBatch = Math.max(...births) - Math.min(...births) < MINUTE;
  const verdicts = new Map<string, { code: Finding['code']; hits: Timed[] }>();
  for (const record of records) {
    const born = (birth && guessTime(valueAt(record.data, birth.field))?.time) ?? record.born;
    const verdict = born === undefined ? undefined : judgeSpan(rule, record.time - born, birth !== undefined);
    if (!verdict) continue;
    const [code, what] = verdict;
    // Records that were all written at once, with a time in the past, are an import.
    if (!birth && oneBatch && record.time < (born as number)) continue;
    verdicts.set(what, { code, hits: [...(verdicts.get(what)?.hits ?? []), record] });
  }
  return [...verdicts].flatMap(([what, { code, hits }]) => {
    if (hits.length < Math.max(3, records.length / 2)) return [];
    const { text, figures } = tally(hits, rule.sample);
    const message = `In ${text}, ${field} ${what}.`;
    return [{ code, severity: 'warning', ...about(rule), message, fix: FIXES[code] as string, ...figures }];
  });
}

/** Where nothing says when a record was made, a start that lies hours ahead still gives a zone away. */
function checkFuture(rule: Rule, all: readonly Timed[]): Finding[] {
  if (!namesStart(rule.policy.field)) return [];
  const hits = all.filter(({ time }) => time > rule.now + 30 * MINUTE && time <= rule.now + WIDEST_OFFSET + SLACK);
  if (hits.length === 0) return [];
  const { text, figures } = tally(hits, rule.sample);
  const ahead = formatDuration(Math.ceil((Math.max(...hits.map(({ time }) => time)) - rule.now) / MINUTE) * MINUTE);
  const message = `In ${text}, ${rule.policy.field} is up to ${ahead} in the future, as local time is when it is read as UTC.`;
  const fix =
    rule.policy.format === 'iso' ? "If the text is local time, set the policy's `timeZone`." : FIXES['zone-shift'];
  return [{ code: 'zone-shift', severity: 'warning', ...about(rule), message, fix: fix as string, ...figures }];
}

/** Times that are of the right type, and still wrong. */
export function checkTimes(rule: Rule): Finding[] {
  const sampled = timed(rule, rule.sample.records);
  const all = [...sampled, ...timed(rule, rule.extremes)];
  const spans = checkSpans(rule, sampled);
  return [...checkDates(rule, all), ...(spans.length > 0 ? spans : checkFuture(rule, all))];
}
