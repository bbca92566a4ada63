import type { Document } from 'mongodb';
import { fieldsOf, hasOperators } from './written-document.ts';

/** How to learn some fields of each record that a cursor brings, whatever the caller has asked to see of it. */
export interface Sight {
  /** What is sent in place of the caller's projection. */
  readonly projection?: Document;
  /** Gives the fields, and leaves the document as the caller's own query would have brought it. */
  take(document: Document): Document;
}

const EXTRA = '_shelflife';
const WHOLE: Sight = { take: (document) => document };
const rootOf = (path: string): string => path.split('.')[0] as string;

/** `{ a: { b: 1 } }` means what `{ 'a.b': 1 }` does. */
function leavesOf(projection: Document, prefix = ''): [path: string, value: unknown][] {
  return Object.entries(projection).flatMap(([key, value]): [string, unknown][] => {
    const inner = !hasOperators(value) && fieldsOf(value);
    return inner && Object.keys(inner).length > 0 ? leavesOf(inner, `${prefix}${key}.`) : [[prefix + key, value]];
  });
}

const isOff = (value: unknown): boolean => value === false || (typeof value !== 'string' && String(value) === '0');

/** With anything but numbers, `$slice` is the expression of that name. */
function operatorOf(value: unknown): string {
  const [operator = '', argument] = Object.entries(fieldsOf(value) ?? {})[0] ?? [];
  return operator === '$slice' && Number.isNaN(Number(String([argument].flat()[0]))) ? '' : operator;
}

/** MongoDB's own rule. `_id`, `$slice`, `$elemMatch` and `$meta` fit either kind, and decide only if nothing else does. */
function isInclusion(leaves: [string, unknown][]): boolean {
  const deciding = leaves.find(
    ([path, value]) => path !== '_id' && !['$slice', '$elemMatch', '$meta'].includes(operatorOf(value)),
  );
  if (deciding) return !isOff(deciding[1]);
  if (leaves.some(([path, value]) => path === '_id' && !isOff(value))) return true;
  const operators = leaves.map(([, value]) => operatorOf(value));
  return operators.includes('$elemMatch') && !operators.includes('$slice');
}

function omitting(value: unknown, path: readonly string[]): unknown {
  if (Array.isArray(value)) return value.map((element) => omitting(element, path));
  const [key = '', ...rest] = path;
  const fields = fieldsOf(value);
  if (!fields || !Object.hasOwn(fields, key)) return value;
  const { [key]: inner, ...others } = fields;
  return rest.length === 0 ? others : { ...fields, [key]: omitting(inner, rest) };
}

/** The sight of `fields` through the projection of a `find`, which may also be a list of names. */
export function sightThrough(given: unknown, fields: readonly string[]): Sight {
  const listed = Array.isArray(given) && Object.fromEntries((given.length ? given : ['_id']).map((name) => [name, 1]));
  const projection = listed || (fieldsOf(given) ?? {});
  const leaves = leavesOf(projection).filter(([, value]) => value !== undefined);
  const roots = fields.map(rootOf);
  if (isInclusion(leaves)) {
    return {
      projection: { ...projection, [EXTRA]: Object.fromEntries(roots.map((root) => [root, `$${root}`])) },
      take(document) {
        const seen = document[EXTRA] ?? {};
        delete document[EXTRA];
        return seen;
      },
    };
  }
  const hidden = leaves.filter(([path, value]) => isOff(value) && roots.includes(rootOf(path)));
  if (hidden.length === 0) return WHOLE;
  return {
    // One exclusion must remain, or what is left might read as an inclusion.
    projection: { ...Object.fromEntries(leaves.filter((leaf) => !hidden.includes(leaf))), [EXTRA]: 0 },
    take(document) {
      const seen = { ...document };
      for (const [path] of hidden) {
        const [root = '', ...rest] = path.split('.');
        if (rest.length === 0) delete document[root];
        else if (Object.hasOwn(document, root)) document[root] = omitting(document[root], rest);
      }
      return seen;
    },
  };
}

/** The paths that a stage changes in the records that it passes on. Nothing if it gives something else than those. */
function changedBy(stage: unknown): string[] | undefined {
  const [name = '', spec] = Object.entries(fieldsOf(stage) ?? {})[0] ?? [];
  if (['$match', '$sort', '$limit', '$skip', '$sample', '$search', '$vectorSearch'].includes(name)) return [];
  if (name === '$set' || name === '$addFields') return Object.keys(fieldsOf(spec) ?? {});
  if (name === '$lookup' || name === '$graphLookup') return [String(fieldsOf(spec)?.as)];
  if (name === '$unset') return [spec].flat().map(String);
  return undefined;
}

/** The sight of `fields` through a pipeline, if its results are the collection's records with those fields intact. */
export function sightAfter(pipeline: readonly unknown[], fields: readonly string[]): Sight | undefined {
  const roots = fields.map(rootOf);
  const isIntact = pipeline.every((stage) => changedBy(stage)?.every((path) => !roots.includes(rootOf(path))));
  return isIntact ? WHOLE : undefined;
}
