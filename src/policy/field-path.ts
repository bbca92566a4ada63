const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;
const child = (value: unknown, key: string): unknown =>
  isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;

/** A document, and not a list, a date or one of the driver's own values. */
const hasFields = (value: unknown): boolean =>
  isObject(value) && !Array.isArray(value) && !(value instanceof Date) && !('_bsontype' in value);

/** The value at a dotted path. A key that itself holds the dots, as an SQLite column may, comes first. */
export function valueAt(record: unknown, field: string): unknown {
  const direct = child(record, field);
  return direct !== undefined || !field.includes('.') ? direct : field.split('.').reduce(child, record);
}

function follow(value: unknown, path: readonly string[], depth: number): unknown[] {
  const key = path[depth];
  if (key === undefined) return [value];
  if (!Array.isArray(value)) return follow(child(value, key), path, depth + 1);
  const inElements = value.filter(hasFields).flatMap((one) => follow(one, path, depth));
  const element = /^\d+$/.test(key) ? child(value, key) : undefined;
  if (element === undefined) return inElements;
  // An element that is picked by its number is taken whole, so it is wrapped against the caller's flattening.
  if (depth === path.length - 1) return [...inElements, [element]];
  return hasFields(element) || Array.isArray(element)
    ? [...inElements, ...follow(element, path, depth + 1)]
    : inElements;
}

/**
 * All that a dotted path leads to on MongoDB: it goes into each document of an array, but not into an array in an
 * array. A document that lacks the field gives `undefined`. An array at the end stands for each of its elements.
 */
export const valuesAlong = (record: unknown, field: string): unknown[] => follow(record, field.split('.'), 0);
