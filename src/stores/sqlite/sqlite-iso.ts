import { HOUR, MINUTE, YEAR } from '../../policy/duration.ts';
import { WIDEST_OFFSET } from '../../policy/iso-text.ts';
import { inZone } from '../../policy/time-zone.ts';

const glob = (pattern: string): string => `GLOB '${pattern.replaceAll('d', '[0-9]')}'`;

/** The offset of the reading `wall` in a zone, for the decades around a time. Further off, hours decide nothing. */
function offsetSql(timeZone: string, around: number): string {
  const cases: string[] = [];
  let zoned = inZone(around - 10 * YEAR, timeZone);
  for (;;) {
    const next = zoned.getTimeZoneTransition('next');
    if (!next || next.epochMilliseconds > around + 30 * YEAR) break;
    // Switching at the new offset's first reading gives a repeated or skipped one its later instant.
    cases.push(
      `WHEN wall < ${next.epochMilliseconds + next.offsetNanoseconds / 1e6} THEN ${zoned.offsetNanoseconds / 1e6}`,
    );
    zoned = next;
  }
  const last = String(zoned.offsetNanoseconds / 1e6);
  return cases.length > 0 ? `CASE ${cases.join(' ')} ELSE ${last} END` : last;
}

/**
 * `readIso` in plain SQL, which any connection can run: milliseconds, or NULL. SQLite's own date functions will not
 * do, as they take numbers, "now" and 30 February for times, and refuse offsets such as +0800.
 */
export function isoTimeSql(value: string, timeZone: string, around: number): string {
  const stages = [
    `substr(text, 1, 10) AS day, CASE WHEN length(text) = 10 THEN 'T00:00' ELSE substr(text, 11, 6) END AS clock,
     substr(text, 17) AS tail`,
    `*, CASE WHEN tail ${glob(':[0-5]d*')} THEN substr(tail, 1, 3) ELSE '' END AS second`,
    `*, CASE WHEN tail ${glob(':[0-5]d[.,]d*')} THEN ltrim(substr(tail, 5), '0123456789')
     ELSE substr(tail, length(second) + 1) END AS ending`,
    `*, substr(substr(tail, 1, length(tail) - length(ending)), 5) AS fraction,
     substr(ending, 1 + (ending GLOB ' *')) AS zone`,
    `*, strftime('%s', day || clock || second) * 1000
     + (substr(fraction || '000000000000', 1, 12) + 999999999) / 1000000000 AS wall,
     substr(zone, 2, 2) * ${HOUR} + substr(replace(zone, ':', ''), 4) * ${MINUTE} AS shift`,
  ];
  // With an OFFSET, SQLite computes a stage once instead of pasting it into each use.
  const parts = stages.reduce(
    (inner, columns) => `(SELECT ${columns} FROM ${inner} LIMIT 1 OFFSET 0)`,
    `(SELECT +${value} COLLATE BINARY AS text WHERE substr(${value}, 1, 50) = +${value} COLLATE BINARY)`,
  );
  return `(SELECT wall - CASE WHEN zone = '' THEN ${offsetSql(timeZone, around)}
    WHEN zone IN ('Z', 'z', 'UTC', 'GMT') THEN 0
    WHEN shift <= ${WIDEST_OFFSET} AND (zone ${glob('[-+]dd')} OR zone ${glob('[-+]dd[0-5]d')} OR zone ${glob('[-+]dd:[0-5]d')})
    THEN shift * (substr(zone, 1, 1) || '1') END FROM ${parts}
    WHERE day ${glob('[1-9]ddd-dd-dd')} AND date(day, '+0 days') = day AND clock ${glob('[T ][0-2]d:[0-5]d')}
    AND substr(clock, 2) < '24' AND length(fraction) <= 12)`;
}
