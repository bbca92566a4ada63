import { quoteFieldPath } from '../firestore-indexes.ts';
import type { Document, Fields, Value } from '../firestore-wire.ts';

export type Path = readonly string[];

/** Splits ``a.`b.c` `` into its names. */
export function parseFieldPath(fieldPath: string): Path {
  const names = fieldPath.matchAll(/`((?:\\.|[^`\\])*)`|[^.]+/gs);
  return [...names].map(([plain, quoted]) => quoted?.replace(/\\(.)/gs, '$1') ?? plain);
}

/** Whether `path` is `outer` or lies inside it. */
export const isWithin = (path: Path, outer: Path): boolean => outer.every((name, at) => name === path[at]);

export function fieldAt(fields: Fields | undefined, [name = '', ...rest]: Path): Value | undefined {
  const value = fields && Object.hasOwn(fields, name) ? fields[name] : undefined;
  return rest.length > 0 ? fieldAt(value?.mapValue?.fields, rest) : value;
}

export function withField(fields: Fields | undefined, [name = '', ...rest]: Path, value: Value): Fields {
  if (rest.length === 0) return { ...fields, [name]: value };
  const inner = withField(fieldAt(fields, [name])?.mapValue?.fields, rest, value);
  return { ...fields, [name]: { mapValue: { fields: inner } } };
}

/** The field paths of both lists, without those that lie inside another. */
export function joinMasks(asked: readonly string[], needed: readonly Path[]): string[] {
  const paths = [...asked.map(parseFieldPath), ...needed];
  const outermost = paths.filter((path) => !paths.some((other) => other.length < path.length && isWithin(path, other)));
  return [...new Set(outermost.map(quoteFieldPath))];
}

/** The document with only the fields that were asked for. */
export function masked(document: Document, asked: readonly string[]): Document {
  let fields: Fields = {};
  for (const path of asked.map(parseFieldPath)) {
    const value = fieldAt(document.fields, path);
    if (value) fields = withField(fields, path, value);
  }
  return { ...document, fields };
}
