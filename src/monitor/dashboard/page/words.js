// The page is in English; only times of day follow the visitor's own habits and zone.
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
];

export const UNKNOWN = '–';

export const number = (value) => value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 });
export const shortNumber = (value) => compact.format(value);
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export function duration(ms) {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['ms', 1];
  return `${number(ms / size)} ${unit}`;
}

export const ago = (time, now) =>
  now - time < 5000 ? 'just now' : `${duration(Math.round((now - time) / 1000) * 1000)} ago`;

const timeFormat = (options) => new Intl.DateTimeFormat(undefined, { hour: 'numeric', minute: '2-digit', ...options });
export const timeOfDay = timeFormat({ second: '2-digit', timeZoneName: 'short' }).format;
export const dateAndTime = timeFormat({ month: 'short', day: 'numeric', timeZoneName: 'short' }).format;
export const axisTime = timeFormat({}).format;
