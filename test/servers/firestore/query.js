import { alternativesOf, getter, isInequality, matcher } from './filters.js';
import { requireIndexes } from './indexes.js';
import { invalid, unimplemented } from './status.js';
import { compare, isNumber, numberOf, project, typed } from './values.js';

/** The given order, then the fields of inequalities, then the name. */
function fullOrder(query, alternatives) {
  const order = (query.orderBy ?? []).map(({ field, direction }) => ({
    fieldPath: field.fieldPath,
    descending: direction === 'DESCENDING',
  }));
  const descending = order.at(-1)?.descending ?? false;
  const unequal = alternatives.flat().filter(isInequality);
  const implied = unequal.map(({ field }) => field.fieldPath).filter((fieldPath) => fieldPath !== '__name__');
  for (const fieldPath of [...implied.sort(), '__name__']) {
    if (!order.some((one) => one.fieldPath === fieldPath)) order.push({ fieldPath, descending });
  }
  return order;
}

/** The first `count` rows in order, without sorting them all. */
function least(rows, count, compareRows) {
  let kept = [];
  let bound;
  for (const row of rows) {
    if (bound && compareRows(row, bound) > 0) continue;
    if (kept.push(row) < 2 * count + 16) continue;
    kept = kept.sort(compareRows).slice(0, count);
    bound = kept.at(-1);
  }
  return kept.sort(compareRows).slice(0, count);
}

/** Checks a query, and gives the function that runs it, now or at a time in the past. */
export function compileQuery(database, parent, query) {
  if (query.findNearest) throw unimplemented('vector search');
  const [from] = query.from;
  const alternatives = alternativesOf(query.where);
  const matches = matcher(alternatives);
  const order = fullOrder(query, alternatives);
  const getters = order.map(({ fieldPath }) => getter(fieldPath));
  const { startAt, endAt, offset = 0 } = query;
  const limit = query.limit ? (query.limit.value ?? 0) : Number.POSITIVE_INFINITY;
  if (limit < 0 || offset < 0) throw invalid('limit or offset is negative');
  if ([startAt, endAt].some((cursor) => cursor?.values.length > (query.orderBy?.length ?? 0))) {
    throw invalid('Cursor has too many values.');
  }
  requireIndexes(database, from, alternatives, order);

  const compareKeys = (keys, others) => {
    for (let at = 0; at < others.length; at++) {
      const result = compare(keys[at], others[at]);
      if (result !== 0) return order[at].descending ? -result : result;
    }
    return 0;
  };
  const isPast = (keys, { values, before }) => compareKeys(keys, values) > (before ? -1 : 0);
  const selected = query.select?.fields?.map(({ fieldPath }) => fieldPath);

  return (readTime) => {
    const rows = [];
    for (const document of database.documentsUnder(parent, from, readTime)) {
      if (!matches(document)) continue;
      const keys = getters.map((get) => get(document));
      if (keys.includes(undefined) || (startAt && !isPast(keys, startAt)) || (endAt && isPast(keys, endAt))) continue;
      rows.push({ keys, document });
    }
    const first = least(rows, offset + limit, (a, b) => compareKeys(a.keys, b.keys));
    return {
      documents: first.slice(offset).map(({ document }) => project(document, selected)),
      skipped: Math.min(offset, first.length),
    };
  };
}

/** The query that an aggregation reads: it leaves out documents that lack a summed or averaged field. */
export function aggregatedQuery({ structuredQuery, aggregations }) {
  const orderBy = [...(structuredQuery.orderBy ?? [])];
  for (const { field } of aggregations.flatMap(({ sum, avg }) => sum ?? avg ?? [])) {
    if (!orderBy.some((one) => one.field.fieldPath === field.fieldPath)) orderBy.push({ field });
  }
  return { ...structuredQuery, orderBy, select: undefined };
}

export function aggregate(documents, { count, sum, avg }) {
  if (count) return typed('integerValue', String(Math.min(documents.length, count.upTo?.value ?? documents.length)));
  const numbers = documents.map(getter((sum ?? avg).field.fieldPath)).filter(isNumber);
  const total = numbers.reduce((all, value) => all + numberOf(value), 0);
  if (avg) return numbers.length > 0 ? typed('doubleValue', total / numbers.length) : typed('nullValue', 'NULL_VALUE');
  const whole = numbers.every((value) => value.valueType === 'integerValue');
  return whole ? typed('integerValue', String(total)) : typed('doubleValue', total);
}
