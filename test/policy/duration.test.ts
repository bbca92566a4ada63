import { expect, it } from 'vitest';
import { formatDuration, parseDuration, parseLifetime } from '../../src/policy/duration.ts';
import { parseRate, parseWindow, untilOpen } from '../../src/policy/pace.ts';

const [HOUR, DAY] = [3_600_000, 86_400_000];

it.each([
  ['90s', 90_000],
  ['15m', 900_000],
  ['1h30m', 5_400_000],
  ['1 hour and 30 minutes', 5_400_000],
  ['1.5h', 5_400_000],
  ['7d', 7 * DAY],
  [' 7 Days ', 7 * DAY],
  ['７ｄ', 7 * DAY],
  ['7天', 7 * DAY],
  ['2w', 14 * DAY],
  ['P7D', 7 * DAY],
  ['PT15M', 900_000],
  ['P1DT2H', DAY + 2 * HOUR],
  ['250ms', 250],
  ['0s', 0],
])('reads %j', (text, ms) => expect(parseDuration(text)).toBe(ms));

it.each([
  [3600, /no unit/],
  ['3600', /no unit/],
  ['-5m', /negative/],
  [Number.NaN, /cannot be read/],
  ['', /empty/],
  ['P', /empty/],
  ['1M', /minutes or months/],
  ['1h30', /cannot be read/],
  ['1,5h', /cannot be read/],
  ['1e3s', /unknown unit/],
  ['1d1d', /twice/],
  ['P1M', /months or years/],
  ['999999999999d', /1,000 years/],
])('refuses %j', (text, why) => expect(() => parseDuration(text)).toThrow(why));

it('suggests days for a month or a year, which only a ttl may count', () => {
  expect(() => parseDuration('1 year')).toThrow(expect.objectContaining({ hint: expect.stringContaining('365d') }));
  expect(parseLifetime('1y 2mo 1d')).toEqual({ months: 14, ms: DAY });
});

it('writes durations', () => {
  expect([60_000_000, 60_000, 0, 1500].map((ms) => formatDuration(ms))).toEqual(['16h 40m', '1m', '0s', '1s 500ms']);
  expect(formatDuration(DAY + HOUR + 1234, 2)).toBe('1d 1h');
});

it('reads rates', () => {
  expect(['500/s', '6,000 per minute', '50/10s'].map(parseRate)).toEqual([500, 100, 5]);
  for (const bad of ['500', '0/s', '5/0s', 'fast']) expect(() => parseRate(bad)).toThrow(/not a rate/);
});

it("opens a window by its zone's wall clock, across midnight too", () => {
  const window = parseWindow('22:00 – 6:00');
  const at = (time) => untilOpen(window, Date.parse(`2027-01-04T${time}+08:00`), 'Asia/Shanghai');
  expect(['21:00', '22:00', '03:00', '06:00'].map(at)).toEqual([HOUR, 0, 0, 16 * HOUR]);
  for (const bad of ['1-5', '01:00-01:00', '25:00-01:00']) expect(() => parseWindow(bad)).toThrow(/not a window/);
});
