import { invalid } from './status.js';
import { compare, elementsOf, getField, isNan, isNull, parsePath, rankOf, typed } from './values.js';

const same = (a, b) => compare(a, b) === 0;
const among = (value, list) => elementsOf(list).some((element) => same(value, element));
/** A range matches only values of its bound's type. */
const ranged = (holds) => (value, bound) =>
  rankOf(value) === rankOf(bound) && !isNan(value) && holds(compare(value, bound));

const TESTS = {
  LESS_THAN: ranged((order) => order < 0),
  LESS_THAN_OR_EQUAL: ranged((order) => order <= 0),
  GREATER_THAN: ranged((order) => order > 0),
  GREATER_THAN_OR_EQUAL: ranged((order) => order >= 0),
  EQUAL: same,
  NOT_EQUAL: (value, other) => !isNull(value) && !same(value, other),
  IN: among,
  NOT_IN: (value, list) => !isNull(value) && !elementsOf(list).some(isNull) && !among(value, list),
  ARRAY_CONTAINS: (value, element) => among(element, value),
  ARRAY_CONTAINS_ANY: (value, list) => elementsOf(value).some((element) => among(element, list)),
  IS_NULL: isNull,
  IS_NAN: isNan,
  IS_NOT_NULL: (value) => !isNull(value),
  IS_NOT_NAN: (value) => !isNull(value) && !isNan(value),
};

export const isInequality = ({ op }) => /THAN|NOT/.test(op);

/** The function that gives a document's value for a field path. */
export function getter(fieldPath) {
  if (fieldPath === '__name__') return (document) => typed('referenceValue', document.name);
  const path = parsePath(fieldPath);
  return (document) => getField(document.fields, path);
}

/** A filter as alternatives, each a list of `{ op, field, value }` that must all hold. */
export function alternativesOf(filter) {
  if (!filter) return [[]];
  if (!filter.compositeFilter) return [[filter.fieldFilter ?? filter.unaryFilter]];
  const parts = filter.compositeFilter.filters.map(alternativesOf);
  if (filter.compositeFilter.op === 'OR') return parts.flat();
  return parts.reduce((all, part) => all.flatMap((left) => part.map((right) => [...left, ...right])), [[]]);
}

/** The function that says whether a document matches. A document that lacks a field matches no test of it. */
export function matcher(alternatives) {
  const width = ({ op, value }) => (op === 'IN' || op === 'ARRAY_CONTAINS_ANY' ? elementsOf(value).length : 1);
  const widths = alternatives.map((tests) => tests.reduce((product, test) => product * width(test), 1));
  if (widths.includes(0)) throw invalid("'IN' requires an non-empty ArrayValue.");
  if (widths.reduce((sum, one) => sum + one) > 30) throw invalid('Too many disjunctions after normalization.');

  const compiled = alternatives.map((tests) =>
    tests.map(({ op, field, value }) => {
      const get = getter(field.fieldPath);
      return (document) => {
        const held = get(document);
        return held !== undefined && TESTS[op](held, value);
      };
    }),
  );
  return (document) => compiled.some((tests) => tests.every((test) => test(document)));
}
