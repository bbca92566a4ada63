import fc from 'fast-check';
import { expect, test } from 'vitest';
import { partitionAt, partitionNamed } from '../../src/partitions/period.ts';
import { Router } from '../../src/partitions/router.ts';
import { compilePolicies } from '../../src/policy/compile.ts';
import { inZone } from '../../src/policy/time-zone.ts';

const HOUR = 3_600_000;
const policyOf = (partitions, timeZone = 'UTC', keep = '0s') =>
  compilePolicies({ logs: { partitions, timeZone, keep } }, { title: 'Test', formats: ['millis'] })[0];

test.each([
  ['l_{yyyy}', 'UTC', 'l_2027', '2027-01-01T00:00Z', '2028-01-01T00:00Z'],
  ['l_{yyyy}{MM}', 'Asia/Shanghai', 'l_202802', '2028-01-31T16:00Z', '2028-02-29T16:00Z'],
  ['{dd}.{MM}.{yyyy} (é)', 'UTC', '04.01.2027 (é)', '2027-01-04T00:00Z', '2027-01-05T00:00Z'],
  ['/l/{yyyy}/{yyyy}-{MM}/', 'UTC', 'l/2027/2027-01', '2027-01-01T00:00Z', '2027-02-01T00:00Z'],
  ['{yyyy}{MM}{dd}', 'America/New_York', '20270314', '2027-03-14T05:00Z', '2027-03-15T04:00Z'],
  ['{yyyy}{MM}{dd}', 'America/New_York', '20271107', '2027-11-07T04:00Z', '2027-11-08T05:00Z'],
  ['{yyyy}{MM}{dd}{HH}', 'America/New_York', '2027110700', '2027-11-07T04:00Z', '2027-11-07T05:00Z'],
  ['{yyyy}{MM}{dd}{HH}', 'America/New_York', '2027110701', '2027-11-07T05:00Z', '2027-11-07T07:00Z'],
  ['{yyyy}{MM}{dd}{HH}', 'Pacific/Chatham', '2027092603', '2027-09-25T14:00Z', '2027-09-25T14:15Z'],
  ['{yyyy}{MM}{dd}', 'America/Havana', '20270314', '2027-03-14T05:00Z', '2027-03-15T04:00Z'],
  ['{millis}', 'UTC', '1799064000001', '2027-01-04T12:00:00.001Z', '2027-01-04T12:00:00.002Z'],
  ['{seconds}', 'UTC', '1799020800', '2027-01-04T00:00Z', '2027-01-05T00:00Z'],
  ['{seconds}', 'Asia/Shanghai', '1798992000', '2027-01-03T16:00Z', '2027-01-04T16:00Z'],
  ['{seconds}', 'UTC', '1799043300', '2027-01-04T06:15Z', '2027-01-04T06:30Z'],
])('%s in %s: %s', (pattern, zone, name, start, end) => {
  const period = { start: Date.parse(start), end: Date.parse(end) };
  expect(partitionNamed(policyOf(pattern, zone, '1h'), name)).toEqual({ name, ...period, deadline: period.end + HOUR });
});

test.each([
  ['l_{yyyy}{MM}{dd}', ['l_20270230', 'l_20271301', 'l_20270100', 'l_20270001', 'l_2027010', 'l_202701011']],
  ['l_{yyyy}{MM}{dd}', ['l_20270101_old', 'xl_20270101', 'L_20270101', 'l_20270101\n', 'l_00010101', 'l_２0270101']],
  ['l.{yyyy}', ['lx2027', 'l.1024']],
  ['{yyyy}/{yyyy}{MM}', ['2026/202701']],
  ['{yyyy}{MM}{dd}{HH}', ['2027010124', '2027031402']],
  ['{millis}', ['2027', '20270104', '1799020800', '01799020800000', '1799020800000.5', '-1799020800000']],
  ['{seconds}', ['2027', '20270104', '1799020800000', '0']],
])('%s has no partition named any of %j', (pattern, names) => {
  expect(names.filter((name) => partitionNamed(policyOf(pattern, 'America/New_York'), name))).toEqual([]);
});

test.each([
  ['logs', /holds no time/],
  ['logs_{MM}{dd}', /no \{yyyy\}/],
  ['logs_{yyyy}{dd}', /no \{MM\}/],
  ['logs_{yyyy}{mm}', /\{mm\} is not part of a time/],
  ['logs_{yyyy', /brace/],
  ['{yyyy}/{millis}', /by itself/],
])('the pattern %s is refused', (pattern, message) => {
  expect(() => policyOf(pattern)).toThrow(message);
});

const ZONES = [
  ...['UTC', 'Asia/Shanghai', 'Asia/Kathmandu', 'America/New_York', 'America/Havana', 'America/St_Johns'],
  ...[
    'America/Sao_Paulo',
    'America/Nuuk',
    'Australia/Lord_Howe',
    'Pacific/Chatham',
    'Pacific/Apia',
    'Antarctica/Troll',
  ],
];
const PATTERNS = ['l_{yyyy}', 'l{MM}-{yyyy}', 'l/{yyyy}/{MM}/{dd}', 'l_{yyyy}{MM}{dd}{HH}', '{HH}.{dd}.{MM}.{yyyy}'];

/** As an application would name it, without any of shelflife's arithmetic. */
function nameByIntl(pattern, timeZone, time) {
  const two = '2-digit';
  const format = new Intl.DateTimeFormat('en', {
    timeZone,
    year: 'numeric',
    month: two,
    day: two,
    hour: two,
    hourCycle: 'h23',
  });
  const parts = Object.fromEntries(format.formatToParts(time).map(({ type, value }) => [type, value]));
  return pattern.replace(
    /\{(\w+)\}/g,
    (_, token) => parts[{ yyyy: 'year', MM: 'month', dd: 'day', HH: 'hour' }[token]],
  );
}

/** Instants that crowd around the zone's changes of clock. */
const instants = (zone) =>
  fc
    .tuple(
      fc.integer({ min: Date.UTC(2000, 0), max: Date.UTC(2030, 0) }),
      fc.array(
        fc.tuple(
          fc.oneof(fc.integer({ min: -8, max: 8 }), fc.integer({ min: -120, max: 120 })),
          fc.integer({ min: -1, max: 1 }),
        ),
        { minLength: 4 },
      ),
    )
    .map(([time, steps]) => {
      const change = inZone(time, zone).getTimeZoneTransition('next')?.epochMilliseconds ?? time;
      return steps.map(([quarters, ms]) => change + (quarters * HOUR) / 4 + ms);
    });
const cases = (patterns) =>
  fc
    .constantFrom(...ZONES)
    .chain((zone) => fc.tuple(fc.constantFrom(...patterns), fc.constant(zone), instants(zone), fc.nat(400)));

test('a partition is due only when every instant in it is, and as soon as that is so', () => {
  const holds = ([pattern, zone, times, keepHours]) => {
    const policy = policyOf(pattern, zone, `${keepHours}h`);
    const router = new Router(policy);
    for (const time of times) {
      const name = nameByIntl(pattern, zone, time);
      const { start, end, deadline } = partitionNamed(policy, name);
      expect(start).toBeLessThanOrEqual(time);
      expect(deadline).toBeGreaterThan(time + keepHours * HOUR);
      expect([start, end - 1].map((edge) => nameByIntl(pattern, zone, edge))).toEqual([name, name]);
      expect(router.route(time).name).toBe(name);
    }
  };
  fc.assert(fc.property(cases(PATTERNS), holds), { seed: 7, numRuns: 400 });
});

test('a number that starts a bucket covers all of that bucket', () => {
  const holds = ([pattern, zone, times, pick]) => {
    const policy = policyOf(pattern, zone);
    const length = ([1, 5, 15, 60, 360, 1440][pick % 6] * HOUR) / 60;
    for (const time of times) {
      const start = time - (time % length);
      expect(partitionNamed(policy, String(pattern === '{millis}' ? start : start / 1000)).end).toBeGreaterThan(time);
      const day = partitionAt(policy, time);
      expect(day.start <= time && time < day.end).toBe(true);
    }
  };
  fc.assert(fc.property(cases(['{millis}', '{seconds}']), holds), { seed: 7, numRuns: 200 });
});
