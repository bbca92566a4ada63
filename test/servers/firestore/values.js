// Firestore's values as they are on the wire: their order, their size, and the paths to them.

const RANKS = {
  nullValue: 0,
  booleanValue: 1,
  integerValue: 2,
  doubleValue: 2,
  timestampValue: 3,
  stringValue: 4,
  bytesValue: 5,
  referenceValue: 6,
  geoPointValue: 7,
  arrayValue: 8,
  mapValue: 9,
};

export const rankOf = (value) => RANKS[value.valueType];
export const isNumber = (value) => value !== undefined && rankOf(value) === RANKS.doubleValue;
export const isNull = (value) => value.valueType === 'nullValue';
export const isNan = (value) => Number.isNaN(value.doubleValue);
export const numberOf = (value) => Number(value.integerValue ?? value.doubleValue);
export const elementsOf = (value) => value?.arrayValue?.values ?? [];

/** A value of one type, such as `typed('integerValue', '3')`. */
export const typed = (valueType, content) => ({ valueType, [valueType]: content });

export const toMicros = ({ seconds = 0, nanos = 0 }) => Number(seconds) * 1e6 + Math.floor(nanos / 1000);
export const toTimestamp = (micros) => ({ seconds: String(Math.floor(micros / 1e6)), nanos: (micros % 1e6) * 1000 });

const sign = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

/** By UTF-8 bytes, which differs from JavaScript's order only where there are surrogates. */
function compareText(a, b) {
  return /[\ud800-\udfff]/.test(a + b) ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : sign(a, b);
}

function compareLists(a, b, compareOne) {
  for (let at = 0; at < Math.min(a.length, b.length); at++) {
    const order = compareOne(a[at], b[at]);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

/** Datastore's numeric ids come before all others: `recursiveDelete` starts from the least of them. */
const isNumericId = (id) => id.startsWith('__id') && /^__id-?\d+__$/.test(id);
const compareIds = (a, b) => (a === b ? 0 : isNumericId(b) - isNumericId(a) || compareText(a, b));
export const compareNames = (a, b) => compareLists(a.split('/'), b.split('/'), compareIds);

const exact = (value) => (value.valueType === 'integerValue' ? BigInt(value.integerValue) : value.doubleValue);
const entriesOf = (value) => Object.entries(value.mapValue.fields ?? {}).sort(([a], [b]) => compareText(a, b));

/** The documented order: by type, and then within the type. NaN is the least number. */
export function compare(a, b) {
  if (rankOf(a) !== rankOf(b)) return rankOf(a) - rankOf(b);
  const [x, y] = [a[a.valueType], b[b.valueType]];
  switch (a.valueType) {
    case 'nullValue':
      return 0;
    case 'booleanValue':
      return sign(x, y);
    case 'integerValue':
    case 'doubleValue':
      return isNan(a) || isNan(b) ? isNan(b) - isNan(a) : sign(exact(a), exact(b));
    case 'timestampValue':
      return Number(x.seconds ?? 0) - Number(y.seconds ?? 0) || (x.nanos ?? 0) - (y.nanos ?? 0);
    case 'stringValue':
      return compareText(x, y);
    case 'bytesValue':
      return Buffer.compare(x, y);
    case 'referenceValue':
      return compareNames(x, y);
    case 'geoPointValue':
      return sign(x.latitude ?? 0, y.latitude ?? 0) || sign(x.longitude ?? 0, y.longitude ?? 0);
    case 'arrayValue':
      return compareLists(elementsOf(a), elementsOf(b), compare);
    default:
      return compareLists(entriesOf(a), entriesOf(b), (p, q) => compareText(p[0], q[0]) || compare(p[1], q[1]));
  }
}

/** The documented storage size, in bytes. */
export function sizeOf(value) {
  const content = value[value.valueType];
  switch (value.valueType) {
    case 'nullValue':
    case 'booleanValue':
      return 1;
    case 'stringValue':
    case 'referenceValue':
    case 'bytesValue':
      return Buffer.byteLength(content) + 1;
    case 'geoPointValue':
      return 16;
    case 'arrayValue':
      return elementsOf(value).reduce((sum, element) => sum + sizeOf(element), 0);
    case 'mapValue':
      return Object.entries(content.fields ?? {}).reduce(
        (sum, [key, field]) => sum + Buffer.byteLength(key) + 1 + sizeOf(field),
        0,
      );
    default:
      return 8;
  }
}

/** Splits ``a.`b.c` `` into its names. */
export function parsePath(fieldPath) {
  return [...fieldPath.matchAll(/`((?:\\.|[^`\\])*)`|[^.]+/gs)].map(
    ([plain, quoted]) => quoted?.replace(/\\(.)/gs, '$1') ?? plain,
  );
}

export function getField(fields, path) {
  let value = { mapValue: { fields } };
  for (const name of path) {
    const inner = value?.mapValue?.fields;
    value = inner && Object.hasOwn(inner, name) ? inner[name] : undefined;
  }
  return value;
}

/** A copy of `fields` with one value set or, for `undefined`, removed. */
export function withField(fields, [name, ...rest], value) {
  const { [name]: _old, ...others } = fields;
  if (rest.length === 0) return value ? { ...others, [name]: value } : others;
  const inner = getField(fields, [name])?.mapValue;
  if (!inner && !value) return fields;
  return { ...others, [name]: typed('mapValue', { fields: withField(inner?.fields ?? {}, rest, value) }) };
}

/** The document with only the given fields, or whole if none are given. */
export function project(document, fieldPaths) {
  if (!fieldPaths) return document;
  const copy = (fields, path) => withField(fields, path, getField(document.fields, path));
  return { ...document, fields: fieldPaths.map(parsePath).reduce(copy, {}) };
}
