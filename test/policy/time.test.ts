import fc from 'fast-check';
import { expect, it } from 'vitest';
import { deadline } from '../../src/index.ts';
import { compilePolicies } from '../../src/policy/compile.ts';
import { deadlineOf } from '../../src/policy/expiry.ts';
import { formOf, keepsAsLong } from '../../src/policy/form.ts';
import { readIso, textBetween, textUpTo } from '../../src/policy/iso-text.ts';
import { stampFor } from '../../src/policy/stamp.ts';
import { formatThatFits, pushIdPrefix, readTime } from '../../src/policy/time-format.ts';

const NOON = Date.UTC(2027, 0, 4, 12);
const policy = (config) => compilePolicies({ p: config }, { title: 'Test', formats: ['date', 'iso'], arrays: true })[0];

it.each([
  [NOON, 'millis', NOON],
  [NOON / 1000, 'millis', 'unit'],
  [NOON * 1000, 'millis', 'unit'],
  [NOON, 'seconds', 'unit'],
  [NOON / 1000 + 0.123, 'seconds', NOON + 123],
  [BigInt(NOON), 'millis', NOON],
  [0, 'millis', 'marker'],
  [-1, 'seconds', 'marker'],
  [Number.NaN, 'millis', 'unreadable'],
  [String(NOON), 'millis', 'type'],
  [NOON, 'date', 'type'],
  [{ seconds: NOON / 1000, nanoseconds: 1, toMillis() {} }, 'date', NOON + 1],
  [{ seconds: NOON / 1000, nanoseconds: 0 }, 'date', 'type'],
  ['2027-01-04 20:00:00 +0800', 'iso', NOON],
  ['2027-01-04 12:00:00+00', 'iso', NOON],
  ['2027-01-04T12:00:00', 'iso', 'no-zone'],
  ['2027-01-04', 'iso', 'no-zone'],
  ['0001-01-01T00:00:00Z', 'iso', 'unreadable'],
  ['04/01/2027', 'iso', 'unreadable'],
  [`${pushIdPrefix(NOON)}abcdefghijkl`, 'pushId', NOON],
  ['Xbcdefghijklmnopqrst', 'pushId', 'unreadable'],
])('reads %s as %s', (value, format, time) => expect(readTime(value, { format })).toBe(time));

it('names the format that fits', () => {
  const values = [new Date(NOON), NOON, NOON / 1000, '2027-01-04', 42];
  expect(values.map(formatThatFits)).toEqual(['date', 'millis', 'seconds', 'iso', undefined]);
});

it('takes the later instant for a wall time that occurs twice', () => {
  expect(readIso('2026-11-01 01:30', 'America/New_York').time).toBe(Date.parse('2026-11-01T01:30-05:00'));
});

it('keeps every spelling of a time inside the text ranges for that time', () => {
  const offsets = fc.integer({ min: -48, max: 56 }).map((quarters) => quarters * 15);
  const gap = fc.oneof(fc.nat(2000), fc.nat(2 * 86_400_000));
  fc.assert(
    fc.property(
      fc.nat(3e8),
      offsets,
      fc.constantFrom('T', ' '),
      fc.constantFrom(16, 19, 23),
      gap,
      gap,
      (after, offset, separator, length, before, later) => {
        const zone = `${offset < 0 ? '-' : '+'}${new Date(Math.abs(offset) * 60_000).toISOString().slice(11, 16)}`;
        const text =
          new Date(NOON + after).toISOString().slice(0, length).replace('T', separator) + (offset ? zone : 'Z');
        const { time, spelling } = readIso(text, undefined);
        const holds = ({ min, max }) => min <= text && text <= max;
        expect(time).toBe(Date.parse(text.replace(' ', 'T')));
        expect(holds(textUpTo(time + later))).toBe(true);
        expect(textBetween(time - before, time + later, spelling).some(holds)).toBe(true);
      },
    ),
    { seed: 1, numRuns: 2000 },
  );
});

it('lets the earliest date of an array decide, but not one in an array in an array', () => {
  const [early, late] = [new Date(1000), new Date(2000)];
  expect(deadlineOf(policy({ expireAt: 'a.at' }), { a: [{ at: [late, 'x'] }, { at: early }, 5] })).toBe(1000);
  expect(deadlineOf(policy({ expireAt: 'at' }), { at: [[early]] })).toBe('type');
  expect(deadlineOf(policy({ expireAt: 'at', format: 'iso' }), { at: [early.toISOString()] })).toBe('type');
});

it.each([
  ['15d', 'day', 'Asia/Shanghai', '2027-01-04T23:30+08:00', '2027-01-20T00:00+08:00'],
  ['15d', 'day', undefined, '2027-01-04T23:30+08:00', '2027-01-20T00:00Z'],
  ['15d', 'day', 'America/New_York', '2027-03-01T12:00-05:00', '2027-03-17T00:00-04:00'],
  ['0s', 'hour', 'Asia/Kolkata', '2027-01-04T10:10+05:30', '2027-01-04T11:00+05:30'],
  ['1 month', 'month', 'UTC', '2027-01-31T10:00Z', '2027-03-01T00:00Z'],
  ['1d', 'day', 'UTC', '2027-01-04T00:00Z', '2027-01-05T00:00Z'],
])('stamps %s to the end of the %s in %s', (ttl, endOf, timeZone, from, expected) => {
  expect(deadline(ttl, { endOf, timeZone, from: new Date(from) })).toEqual(new Date(expected));
});

it('does not stamp a start whose absence means "not yet"', () => {
  const stamp = (config) => stampFor(policy({ keep: '1d', ...config }), NOON);
  for (const since of ['createdAt', 'meta.created_at', 'gmt_create', 'lastSeen', 'at', '创建时间']) {
    expect(stamp({ since }), since).toEqual(new Date(NOON));
  }
  for (const since of ['deletedAt', 'shippedAt', 'paid_at', 'created.bannedAt', 'startedAt', 'seenAt', '删除时间']) {
    expect(stamp({ since }), since).toBeUndefined();
  }
  expect(stamp({ since: 'at', where: { at: { $ne: null } } })).toBeUndefined();
  expect(stamp({ since: 'closedAt', stamp: true })).toEqual(new Date(NOON));
});

it.each([
  [{ keep: '30d' }, true],
  [{ keep: '1d' }, false],
  [{ since: 'other' }, false],
  [{ where: {} }, false],
  [{ where: { level: 'debug' } }, true],
  [{ where: { level: { $in: ['debug', 'info', 'warn'] } } }, false],
  [{ where: { level: { $in: ['debug', 'info'] }, hold: { $ne: true } } }, true],
  [{ archive: undefined }, false],
  [{ cascade: [{ collection: 'c', foreignKey: 'k' }] }, false],
])('knows whether the edit %j only keeps data longer', (edit, longer) => {
  const before = { since: 'at', keep: '7d', where: { level: { $in: ['debug', 'info'] } }, archive: { dir: 'a' } };
  expect(keepsAsLong(formOf(policy({ ...before, ...edit })), formOf(policy(before)))).toBe(longer);
});
