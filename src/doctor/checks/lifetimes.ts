import { DAY, formatDuration, HOUR, MINUTE, SECOND, YEAR } from '../../policy/duration.ts';
import { capitalized, type Finding } from '../finding.ts';
import { namesDeadline, namesStart } from '../time-fields.ts';
import { about, type Rule, titleOf } from './rule.ts';

/** Whether a lifetime is an odd one that would be a round one if it were a thousandth as long. */
export function looksThousandfold(keep: number): boolean {
  const meant = keep / 1000;
  if (keep % DAY === 0) return keep > 0 && meant % HOUR === 0;
  return meant % MINUTE === 0 || [5, 10, 15, 20, 30, 45].includes(meant / SECOND);
}

/** The lifetime that the rule itself states. */
export function checkKeep(rule: Pick<Rule, 'policy' | 'ttl'>): Finding[] {
  const { keep, field, where } = rule.policy;
  const says = `${capitalized(titleOf(rule))} keeps records for ${formatDuration(keep)} after ${field}`;
  const finding = (code: Finding['code'], message: string, fix: string, severity: Finding['severity'] = 'warning') => [
    { code, severity, ...about(rule), message, fix },
  ];
  // A policy's lifetime is written with its unit, so only a native rule's can have the wrong one.
  if (rule.ttl && looksThousandfold(keep)) {
    const meant = formatDuration(keep / 1000);
    return finding(
      'lifetime-unit',
      `${says}. That looks like ${meant} given in milliseconds, where seconds are wanted.`,
      `Declare a policy with since: ${field}, keep: ${meant} and native: true, then run: shelflife plan`,
    );
  }
  if (keep > 50 * YEAR) {
    const fix = 'Give a length of time, not a point in time. If records are to stay for good, remove the rule.';
    return finding('absurd-lifetime', `${says}, which is over 50 years.`, fix);
  }
  if (keep === 0 && namesStart(field) && where.length === 0 && !rule.ttl?.opaque) {
    const message = `${says}, so each is expired as soon as it is written.`;
    return finding('absurd-lifetime', message, 'Give it a lifetime, or use the field that holds the deadline.');
  }
  if (rule.ttl && keep > 0 && namesDeadline(field)) {
    const fix = 'If they are to go at that time, the lifetime must be 0.';
    return finding('absurd-lifetime', `${says}, which by its name is already a deadline.`, fix, 'info');
  }
  return [];
}
