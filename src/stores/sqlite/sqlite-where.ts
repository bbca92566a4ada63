import type { Condition, Scalar } from '../../policy/where.ts';
import { refuseIdleException } from './sqlite-affinity.ts';
import { type Field, fieldOf, jsonAt, jsonPath } from './sqlite-field.ts';
import type { TableShape } from './sqlite-schema.ts';
import { literal } from './sqlite-sql.ts';

/** A value under test, and its type as `typeof` or `json_type` names it. */
interface Operand {
  readonly value: string;
  readonly type: string;
  /** JSON has true and false. A column has only 1 and 0. */
  readonly json: boolean;
}

const SIGNS = { $lt: '<', $lte: '<=', $gt: '>', $gte: '>=' };
const toLiteral = (value: Scalar): string => literal(typeof value === 'string' ? value : Number(value));

/** The plus sheds the column's affinity, which would convert the other side; BINARY sheds its collation. */
function compare({ value, type }: Operand, kind: string, test: string): string {
  const types = kind === 'string' ? "= 'text'" : "IN ('integer', 'real')";
  return `${type} ${types} AND +${value} COLLATE BINARY ${test}`;
}

function isOneOf(operand: Operand, values: readonly Scalar[]): string {
  const tests: string[] = [];
  const kindOf = (value: Scalar): string => (typeof value === 'boolean' && !operand.json ? 'number' : typeof value);
  for (const kind of ['string', 'number']) {
    const alike = values.filter((value) => kindOf(value) === kind);
    if (alike.length > 0) tests.push(compare(operand, kind, `IN (${alike.map(toLiteral).join(', ')})`));
  }
  for (const value of new Set(values)) {
    if (value === null || kindOf(value) === 'boolean') tests.push(`${operand.type} = '${value}'`);
  }
  return `(${tests.join(' OR ') || '0'})`;
}

/** The test of one value, without the "not" of `$ne` and `$nin`. It is never NULL. */
function test(operand: Operand, { operator, value }: Exclude<Condition, { operator: '$exists' }>): string {
  if (!(operator in SIGNS)) return isOneOf(operand, [value].flat());
  return compare(operand, typeof value, `${SIGNS[operator as keyof typeof SIGNS]} ${toLiteral(value as Scalar)}`);
}

const negation = ({ operator }: Condition): string => (operator === '$ne' || operator === '$nin' ? 'NOT ' : '');

function columnTerms({ column, affinity, sql }: Field, condition: Condition): string[] {
  refuseIdleException(column, affinity, condition);
  const { operator, value } = condition;
  if (operator === '$exists') return [`${sql} IS ${value ? 'NOT ' : ''}NULL`];
  if (value === null) return [`${sql} IS ${negation(condition)}NULL`];
  const exact = negation(condition) + test({ value: sql, type: `typeof(${sql})`, json: false }, condition);
  // The plain form changes no answer, but it is the one by which SQLite knows that a user's index fits.
  return operator === '$eq' ? [`${sql} = ${toLiteral(value)}`, exact] : [exact];
}

function jsonTerms({ sql, columnSql, path }: Field, condition: Condition, indexable: boolean): string[] {
  const typeAt = (depth: number): string => jsonAt('json_type', columnSql, path.slice(0, depth));
  // A hold might be hidden in text that is not JSON, or behind an array on the way, so such a record is spared.
  const readable = [
    `(${columnSql} IS NULL OR json_valid(${columnSql}))`,
    ...path.map((_, depth) => `${typeAt(depth)} IS NOT 'array'`),
  ];
  const type = typeAt(path.length);
  if (condition.operator === '$exists') return [...readable, `${type} IS ${condition.value ? 'NOT ' : ''}NULL`];
  const not = negation(condition);
  const single = test({ value: sql, type: `ifnull(${type}, 'null')`, json: true }, condition);
  const terms = [...readable, `(${type} IS 'array' OR ${not}${single})`];
  if (indexable) return terms;
  const element = test({ value: '_shelflife.atom', type: '_shelflife.type', json: true }, condition);
  const some = `EXISTS (SELECT 1 FROM json_each(${columnSql}, ${jsonPath(path)}) AS _shelflife WHERE ${element})`;
  return [...terms, `CASE ${type} WHEN 'array' THEN ${not}${some} ELSE 1 END`];
}

/**
 * `where` as SQL terms that must all hold, with MongoDB's meaning. Columns are qualified by `alias`.
 * Without one, the terms are for a partial index, which cannot look into JSON arrays and takes in all of them.
 */
export function whereTerms(table: TableShape, where: readonly Condition[], alias?: string): string[] {
  const terms = where.flatMap((condition) => {
    const field = fieldOf(table, condition.field, alias);
    return field.path.length > 0 ? jsonTerms(field, condition, alias === undefined) : columnTerms(field, condition);
  });
  return [...new Set(terms)];
}
