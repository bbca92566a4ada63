import type { Document } from 'mongodb';

export const isPlain = (value: unknown): value is Document =>
  typeof value === 'object' &&
  value !== null &&
  Object.getPrototypeOf(value) === Object.prototype &&
  !('toBSON' in value);

/** The fields that the driver would serialize for a value, if it would become a document. */
export function fieldsOf(value: unknown): Document | undefined {
  if (isPlain(value)) return value;
  const { toBSON } = (value ?? {}) as Document;
  const own = typeof toBSON === 'function' ? toBSON.call(value) : value;
  if (own instanceof Map) return Object.fromEntries(own);
  return Object.prototype.toString.call(own) === '[object Object]' && !own._bsontype ? own : undefined;
}

export const hasOperators = (value: unknown): boolean => Object.keys(fieldsOf(value) ?? {})[0]?.[0] === '$';

/** Whatever lies at a path, in each element of the arrays on the way. A missing field gives `undefined`. */
export function valuesAt(value: unknown, path: readonly string[]): unknown[] {
  const [key] = path;
  if (key === undefined) return [value];
  if (!Array.isArray(value)) return valuesAt(fieldsOf(value)?.[key], path.slice(1));
  if (/^\d+$/.test(key)) return valuesAt(value[Number(key)], path.slice(1));
  return value.length === 0 ? [undefined] : value.flatMap((element) => valuesAt(element, path));
}

/** A copy with `value` at a path. Where something other than a document is in the way, nothing changes. */
export function withValue(holder: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  const fields = holder === undefined ? {} : fieldsOf(holder);
  return fields ? { ...fields, [key]: withValue(fields[key], rest, value) } : holder;
}

function equalities(filter: unknown): [field: string, value: unknown][] {
  return Object.entries(fieldsOf(filter) ?? {}).flatMap(([field, test]): [string, unknown][] => {
    if (field.startsWith('$')) {
      const decisive = Array.isArray(test) && (field === '$and' || (field === '$or' && test.length === 1));
      return decisive ? test.flatMap(equalities) : [];
    }
    if (!hasOperators(test)) return test instanceof RegExp ? [] : [[field, test]];
    const { $eq, $in, $all } = fieldsOf(test) as Document;
    const only = $in ?? $all;
    if ($eq !== undefined) return [[field, $eq]];
    return only?.length === 1 ? [[field, only[0]]] : [];
  });
}

/** The fields that a filter fixes, from which MongoDB starts the document of an upsert. */
export function seedOf(filter: unknown): Document {
  return equalities(filter).reduce((seed, [field, value]) => withValue(seed, field.split('.'), value) as Document, {});
}
