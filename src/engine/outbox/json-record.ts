import type { Version } from './outbox-store.ts';

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function withValue(holder: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  const map = isMap(holder) ? holder : {};
  return { ...map, [key]: withValue(Object.hasOwn(map, key) ? map[key] : undefined, rest, value) };
}

/** A version whose data has the JSON `value` at `path`. */
export function withJson(version: Version, path: readonly string[], value: unknown): Version {
  return { ...version, retimed: path[0], data: JSON.stringify(withValue(JSON.parse(version.data), path, value)) };
}
